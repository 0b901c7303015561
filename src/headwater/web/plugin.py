"""What Airflow loads, in every one of its processes."""

from airflow.plugins_manager import AirflowPlugin


class HeadwaterPlugin(AirflowPlugin):
    name = "headwater"
