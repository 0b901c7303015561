{{ config(
    materialized='incremental',
    incremental_strategy='microbatch',
    event_time='_day',
    batch_size='day',
    begin='2013-01-01',
) }}

-- Left joins throughout: a flight with an unregistered plane or no weather reading is still a flight.
select
    flights.* exclude (scheduled_hour, _day, _row_id),
    airlines.airline_name,
    planes.manufacturer,
    planes.seats,
    year(flights._day) - planes.built_in as plane_age_years,
    coalesce(weather.conditions, 'unknown') as conditions,
    flights._day,
    flights._row_id
from {{ source('clean', 'flights') }} as flights
left join {{ ref('stg_airlines') }} as airlines using (carrier)
left join {{ ref('stg_planes') }} as planes using (tailnum)
left join {{ source('clean', 'weather') }} as weather
    on weather.airport = flights.origin
    and weather.observed_hour = flights.scheduled_hour
    and weather._day = flights._day
