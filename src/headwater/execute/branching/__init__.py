"""Previews a change to the project on a branch, and promotes it.

`builder.py` builds a branch, `reach.py` says which tables and days that takes, and `promotion.py` publishes one.
"""
