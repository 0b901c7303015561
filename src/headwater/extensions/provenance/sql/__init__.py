"""Runs a model's compiled SQL again, scope by scope, with each row naming those that it came from."""
