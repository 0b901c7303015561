"""Row provenance for `why`: which delivered records made a row, and where a record went.

Row-level lineage is not stored for SQL models. Their SQL is run again in a scratch database, with each row numbered
(`sql`), and sets of rows are followed through the result (`program`, `backward`, `forward`).
"""
