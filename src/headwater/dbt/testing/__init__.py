"""Reads a project's data tests, unit tests and constraints, and stores the rows that fail them."""
