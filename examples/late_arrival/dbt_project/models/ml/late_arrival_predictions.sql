{{ config(
    materialized='incremental',
    incremental_strategy='microbatch',
    event_time='_day',
    batch_size='day',
    begin='2013-01-01',
    meta={'learned': 'off'},
) }}

select * from {{ predict(ref('late_arrival_model'), ref('late_arrival_examples'), version_column='model_version') }}
