"""Checks that a table learns from its own history."""
