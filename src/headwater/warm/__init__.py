"""Warm workers: processes that start with the libraries already imported.

A server imports the libraries once, and forks a fresh child for each command, worker or Airflow task.

- `command` and `processes` are the ways in. Both fall back to a cold process.
- `addresses` says which server fits a caller, and `client` talks to it over `channel`.
- `server` listens for as long as `stamps` shows that its code is current, and `child` takes on the caller's state.

The caller's side runs before every command, so it imports little, and only from the standard library.
"""
