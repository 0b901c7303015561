"""Previews a change, and reports what a branch or a later release does to each table.

`building.py` builds the branch, `estimate.py` says how long that may take, `records.py` has the report's types,
`report.py` makes one, and `screening.py` takes out what a person may not see.
"""
