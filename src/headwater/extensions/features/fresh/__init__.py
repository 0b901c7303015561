"""Provisional feature values, from pushed rows that no release has yet."""
