select *
from (select count(*) as flights from {{ ref('fct_flights') }}) as facts,
    (select sum(flights) as flights from {{ ref('route_performance') }}) as routes
where facts.flights <> routes.flights
