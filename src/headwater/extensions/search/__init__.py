"""Catalog search. `catalog` keeps the entries in the database, and a local index finds candidates to rank."""
