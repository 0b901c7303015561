"""Provisional feature values, computed from pushed rows that no release has yet."""
