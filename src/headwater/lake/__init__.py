"""The lake: Iceberg tables, their files and schemas, and the commits that make releases.

`store` writes and reads Parquet files. `drafts` gives a release, and a run's changes on top of it. `commits` turns
those changes into the next release, and `query` runs read-only SQL on one.
"""
