{{ config(
    materialized='incremental',
    incremental_strategy='microbatch',
    event_time='_day',
    batch_size='day',
    begin='2013-01-01',
    meta={'lookback_days': 6},
) }}

-- render() lifts dbt's filter to the day being built, so that the six days before it are seen too.
with days as (
    select
        _day,
        carrier,
        airline_name,
        {{ flight_outcomes() }}
    from {{ ref('fct_flights').render() }}
    group by all
)

select
    *,
    round(sum(on_time) over week / sum(flights) over week, 4) as on_time_rate_7_days
from days
window week as (partition by carrier order by _day range between interval 6 days preceding and current row)
