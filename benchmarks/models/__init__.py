"""A project of many daily models, against plain dbt and SQLMesh."""
