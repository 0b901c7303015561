"""Warm workers: processes that start with the libraries already imported."""
