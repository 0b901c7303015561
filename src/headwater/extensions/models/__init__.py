"""Linear and logistic regression as dbt models: how they are trained, and when they are trained again.

The rows stay in DuckDB, and only sums over them come out.
"""
