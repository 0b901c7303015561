"""Finds the mistakes in a dbt project without building it, for `headwater check`."""
