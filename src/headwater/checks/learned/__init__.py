"""Checks that a table learns from its own history.

`profiling.py` summarises each day's rows as a profile. `checks.py` compares a profile with those of the days
before, its baseline, through one function for each check in `signs/` and `drift.py`. To add a check, write such a
function, and list it in `signs/registry.py` and in `project/learning.py`.
"""
