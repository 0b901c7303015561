"""Evaluates checks on rows: contracts and Great Expectations suites here, and the learned checks in `learned/`.

`suites.py` reads the rules, `plans.py` chooses how each is run, and `gate.py` turns their verdicts into findings.
When they run is decided in `execute/checkers/`.
"""
