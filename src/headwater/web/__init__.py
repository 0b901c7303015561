"""Headwater's pages, as an Airflow plugin."""
