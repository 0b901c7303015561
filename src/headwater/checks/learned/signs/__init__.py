"""The learned checks. Each takes a day's ProfileHistory, and yields a Sign for what it finds.

A check on one column also takes its Series and a tolerance, which multiplies the check's thresholds.
"""
