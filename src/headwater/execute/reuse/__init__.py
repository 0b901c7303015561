"""Spares the build of a partition that cannot have changed, by publishing its files again.

A task may reuse the published files if its own code is the same, and so are the columns that it uses of each input.
All else goes as for a build: the partition gets the planned version, and is gated and tested. So no plan is revised,
and the tables that read it find the same files, which need no comparing.

`finder.py` decides. `usage.py` lists the columns that count, `comparison.py` compares their values, and `reshaping.py`
deals with columns that came or went. `bindings.py` records what a build was given, so that it is compared with just that.
"""
