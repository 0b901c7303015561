models:
  - name: dim_airports
    description: One row per airport, with the territories added.
    config: {meta: {owner: network-planning}}
    columns:
      - name: airport
        data_tests: [unique, not_null]

  - name: fct_flights
    description: One row per scheduled flight, with its airline, its aircraft and the weather at departure.
    config: {meta: {owner: flight-operations}}
    columns:
      - name: flight_id
        data_tests: [unique, not_null]
      - name: tailnum
        description: >
          Missing only where the flight was cancelled. So it, and the aircraft's columns, give the
          outcome away, and must not be used to predict it.
      - name: manufacturer
        description: Null for the 15% of flights whose aircraft is not in the registry.
      - name: airline_name
        data_tests: [not_null]
      - name: dest
        data_tests:
          - relationships:
              arguments: {to: ref('dim_airports'), field: airport}
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [arrived, cancelled, diverted]}
      - name: _day
        description: The scheduled date in New York. For one flight in nine, the date in UTC is the next.

  - name: airport_daily
    description: One row per departure airport and day, with that day's weather.
    config: {meta: {owner: flight-operations}}

  - name: carrier_daily
    description: One row per carrier and day, with its on-time rate over the last seven.
    config: {meta: {owner: flight-operations}}

  - name: route_performance
    description: One row per route, over all published days.
    config: {meta: {owner: network-planning}}
    columns:
      - name: destination_name
        data_tests: [not_null]

  - name: weather_impact
    description: One row per airport and kind of weather, over all published days.
    config: {meta: {owner: meteorology}}

exposures:
  - name: operations_dashboard
    type: dashboard
    description: Punctuality by airport and by carrier, read each morning.
    owner: {name: flight-operations}
    depends_on: [ref('airport_daily'), ref('carrier_daily')]

  - name: route_planning
    type: analysis
    description: Which routes to add or drop, by their miles flown and their delays.
    owner: {name: network-planning}
    depends_on: [ref('route_performance')]
