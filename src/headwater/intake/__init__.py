"""Decides which deliveries each day of a run takes, and which days still wait for theirs."""
