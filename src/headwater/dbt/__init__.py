"""The dbt project on the lake."""
