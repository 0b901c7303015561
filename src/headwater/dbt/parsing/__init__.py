"""Adjusts dbt's profile and manifest for a run, and refuses the settings that a run cannot honour."""
