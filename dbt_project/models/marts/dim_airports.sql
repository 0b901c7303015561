select * from {{ ref('stg_airports') }}

union all by name

select * from {{ ref('territory_airports') }}
where airport not in (select airport from {{ ref('stg_airports') }})
