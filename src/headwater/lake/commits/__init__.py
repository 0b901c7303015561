"""Commits the changes of concurrent runs, in batches, with optimistic concurrency control."""
