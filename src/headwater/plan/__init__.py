"""Works out which partitions a run must build, and why. Nothing here builds or writes.

Each kind of table has a strategy, listed in `planner.py`. An extension adds a kind through `custom_kinds.py`.
"""
