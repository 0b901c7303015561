"""Headwater's pages, as an Airflow plugin.

A module in `routes` checks the user's rights, asks `api.views` for the data, and renders one of the `templates`.
"""

PREFIX = "/headwater"  # where Airflow's API server mounts the pages
