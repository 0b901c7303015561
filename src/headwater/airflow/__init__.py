"""A pipeline as Airflow tasks. Importing this loads neither Spark, dbt nor Great Expectations."""

from headwater.airflow.tasks import pipeline_tasks, run_parameters

__all__ = ["pipeline_tasks", "run_parameters"]
