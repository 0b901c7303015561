"""Fills the search catalog from the project, its releases, its files, outside databases and OpenLineage events."""
