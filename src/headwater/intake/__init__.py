"""Decides which deliveries each day of a run loads, and which days must wait for theirs.

Start at `Intake`. It has one `Feed` for each source, which compares what a `Fetcher` finds with what is published,
and gives an `Arrival` for each day. `Backlog` adds earlier days that have late or changed files.
"""
