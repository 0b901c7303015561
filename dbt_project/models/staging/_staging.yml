models:
  - name: stg_airlines
    description: One row per carrier.
  - name: stg_airports
    description: One row per airport in the fifty states.
  - name: stg_planes
    description: One row per registered aircraft.
