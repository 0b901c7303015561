"""Tells covariate, label and concept drift apart, in a table of logged predictions."""
