"""The database of Headwater's own state: releases, runs, outcomes, approvals, deliveries and the build cache.

`schema` declares its tables. Most other modules hold one kind of frozen record and the queries for it. Records are
stored as JSON by `codec`, so their field names are a stored format.
"""
