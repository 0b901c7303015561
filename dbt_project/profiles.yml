# `headwater run` needs no entry here. Its target is named `prod`, and has the settings of `dev`.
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
