"""Plain models and tests: those that are compiled once, when the project is parsed, and then run without dbt."""
