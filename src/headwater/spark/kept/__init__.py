"""A local Apache Spark that stays up between commands, and serves one run at a time.

A run takes a `lease` from the `keeper`, a background process that owns the JVM and cleans it after each run.
"""
