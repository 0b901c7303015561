"""Carries out a run: builds a plan's tasks, checks them, isolates the days that fail, and commits the rest.

Start at `runner.py`. It hands the plan to `executor.py`, which makes one or more attempts (`attempt.py`). Each
builds its tables through `table_builder.py` and `builders/`, and checks them through `checkers/`.
"""
