"""Sail as an accelerator: it is given a plan only if every operation in it is listed as equal to Apache Spark's.

`operations.yml` lists the expressions, and `relations.py` the steps. A plan is not merely checked but translated:
its names are resolved and its types worked out by Spark's rules, so that Sail is left no choice to make differently.
"""
