"""Linear and logistic regression as dbt models: how they are trained, and when they are trained again."""
