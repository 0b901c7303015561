"""Checkers look at what a run builds and report findings. `checker.py` has the interface, and `registry.py` the list."""
