select
    origin as airport,
    conditions,
    {{ flight_outcomes() }}
from {{ ref('fct_flights') }}
group by all
