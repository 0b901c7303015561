"""Held days, which failed a check and were not published.

`incidents` groups them by cause, `review` chooses the days that a person's decision covers, and `decisions` records
it. `paging` alerts people once for each incident.
"""
