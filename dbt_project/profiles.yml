headwater:
  target: dev
  outputs:
    # For plain dbt commands. It reads the published lake, and builds into a file of your own.
    dev:
      type: duckdb
      path: dev.duckdb
      module_paths: [".."]
      plugins:
        - module: headwater.dbt.dev
    # For `headwater run`, which gives each model its inputs and publishes what passes.
    headwater:
      type: duckdb
      path: ":memory:"
