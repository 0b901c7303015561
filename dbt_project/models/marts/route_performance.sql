select
    flights.origin,
    flights.dest,
    airports.airport_name as destination_name,
    {{ flight_outcomes() }},
    quantile_disc(arrival_delay_minutes, 0.9) as p90_arrival_delay_minutes,
    count(distinct carrier) as carriers,
    sum(distance_miles)::bigint as scheduled_miles
from {{ ref('fct_flights') }} as flights
left join {{ ref('dim_airports') }} as airports on airports.airport = flights.dest
group by all
