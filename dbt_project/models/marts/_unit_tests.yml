# A run starts a unit test only when the test or its model has changed. Columns that a row leaves out are null.
unit_tests:
  - name: only_arrivals_under_15_minutes_late_are_on_time
    model: weather_impact
    given:
      - input: ref('fct_flights')
        rows:
          - {origin: JFK, conditions: rain, status: arrived, arrival_delay_minutes: 14}
          - {origin: JFK, conditions: rain, status: arrived, arrival_delay_minutes: 15}
          - {origin: JFK, conditions: rain, status: diverted}
          - {origin: JFK, conditions: rain, status: cancelled}
    expect:
      rows:
        - {airport: JFK, flights: 4, cancelled: 1, diverted: 1, on_time: 1, on_time_rate: 0.25}

  - name: a_territory_is_added_unless_the_feed_has_it
    model: dim_airports
    given:
      - input: ref('stg_airports')
        rows:
          - {airport: SJU, airport_name: From the feed}
      - input: ref('territory_airports')
        rows:
          - {airport: SJU, airport_name: From the seed}
          - {airport: STT, airport_name: From the seed}
    expect:
      rows:
        - {airport: SJU, airport_name: From the feed}
        - {airport: STT, airport_name: From the seed}
