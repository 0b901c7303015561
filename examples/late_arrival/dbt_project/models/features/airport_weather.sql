{{ config(
    materialized='incremental',
    incremental_strategy='microbatch',
    event_time='_day',
    batch_size='day',
    begin='2013-01-01',
    meta={
        'learned': 'warn',
        'features': {'entity': ['origin'], 'event_time': 'observed_hour', 'known_at': 'known_at', 'ttl': '4h'},
    },
) }}

select
    airport as origin,
    observed_hour,
    observed_hour + interval 1 hour as known_at,  -- an hour's rain is known once the hour is over
    conditions as latest_conditions,
    temperature_celsius,
    wind_kph,
    precipitation_mm,
    visibility_km,
    _day
from {{ source('clean', 'weather') }}
