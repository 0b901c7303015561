"""Held days: their incidents, and people's decisions on them."""
