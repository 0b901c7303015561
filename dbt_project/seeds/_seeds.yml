seeds:
  - name: territory_airports
    description: The destinations that raw.airports lacks. 7,602 flights went to them in 2013.
