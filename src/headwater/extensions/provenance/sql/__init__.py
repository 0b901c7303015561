"""Runs a model's compiled SQL again, one SELECT at a time, with hidden columns that name each row's inputs."""
