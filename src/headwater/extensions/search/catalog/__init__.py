"""Finds data: the search index, what feeds it, and data debt."""
