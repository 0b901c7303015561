name: pipelines
profile: headwater

flags:
  send_anonymous_usage_stats: false

clean-targets: [target, dbt_packages]

models:
  pipelines:
    +materialized: table
    staging:
      +materialized: view
