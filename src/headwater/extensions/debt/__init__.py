"""Data debt: what each table lacks or is behind on, and what to do about it."""
