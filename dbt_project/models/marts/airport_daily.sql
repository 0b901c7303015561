{{ config(
    materialized='incremental',
    incremental_strategy='microbatch',
    event_time='_day',
    batch_size='day',
    begin='2013-01-01',
) }}

with departures as (
    select
        _day,
        origin as airport,
        {{ flight_outcomes() }}
    from {{ ref('fct_flights') }}
    group by all
),

weather as (
    select
        _day,
        airport,
        min(temperature_celsius) as min_temperature_celsius,
        max(wind_kph) as max_wind_kph,
        sum(precipitation_mm) as precipitation_mm
    from {{ source('clean', 'weather') }}
    group by all
)

select * from departures
left join weather using (_day, airport)
