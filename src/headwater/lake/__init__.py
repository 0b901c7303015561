"""Iceberg tables: their files, the drafts that runs stage, and releases."""
