"""Prepares what a model sees while it is built: its batches, its clock, its inputs' columns and its types."""
