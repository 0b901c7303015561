"""Builders compute a table's rows on one engine and write them to files. `builder.py` has the interface."""
