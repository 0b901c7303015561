{{ config(
    materialized='incremental',
    incremental_strategy='microbatch',
    event_time='_day',
    batch_size='day',
    begin='2013-01-01',
    meta={
        'learned': 'warn',
        'features': {'entity': ['carrier'], 'event_time': 'flown_on', 'known_at': 'known_at', 'ttl': '3d'},
    },
) }}

select
    carrier,
    _day as flown_on,
    -- A day's rate is known once the day has ended in New York and its last flight is in, with two hours for taxiing.
    greatest(
        timezone('America/New_York', (_day + 1)::timestamp),
        max(departed_at + to_minutes(air_time_minutes::bigint + 120))
    ) as known_at,
    round(1 - count(*) filter (arrival_delay_minutes < 15) / count(*), 4) as carrier_late_rate,
    _day
from {{ ref('fct_flights') }}
group by carrier, _day
