{{ config(
    materialized='incremental',
    incremental_strategy='microbatch',
    event_time='_day',
    batch_size='day',
    begin='2013-01-01',
    meta={
        'learned': 'warn',
        'features': {'entity': ['origin'], 'event_time': 'departure_hour', 'known_at': 'known_at', 'ttl': '3h'},
    },
) }}

-- By the hour in which flights left. By the hour in which they were due, it would tell of delays still to come.
select
    origin,
    date_trunc('hour', departed_at) as departure_hour,
    departure_hour + interval 1 hour as known_at,
    count(*) as departures,
    round(avg((departure_delay_minutes >= 15)::int), 4) as late_departure_rate,
    round(avg(departure_delay_minutes), 1) as mean_departure_delay_minutes,
    _day
from {{ ref('fct_flights') }}
where departed_at is not null
group by all
