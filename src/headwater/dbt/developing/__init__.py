"""Makes plain dbt commands on the `dev` target see what a run would see."""
