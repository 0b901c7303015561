"""Lineage: emits and stores OpenLineage events, and answers questions from the graph that they form.

`emitter` and `datasets` write events, `events` and `store` read and index them, and `graph`, `walk` and
`tags` query the index. `tracing` works out column lineage from SQL.
"""
