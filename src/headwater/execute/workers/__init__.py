"""Worker processes, which build and check independent tables at the same time.

Workers only fill the build cache. The run's own attempt still takes the tables in the plan's order, and finds their
results there, so nothing depends on which worker finished first. What no worker did, the attempt does itself.

`scheduler.py` gives out the jobs, `pool.py` holds the processes, and `worker.py` is what runs in each.
"""
