"""Debugging a cascade: where a change began, and all that it reached."""
