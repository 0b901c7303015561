"""Patches and private calls of dbt-core, dbt-common and dbt-duckdb. Importing any module here loads dbt."""
