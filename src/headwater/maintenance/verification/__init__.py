"""Finds the lake's lost and damaged files, and makes them again from kept deliveries."""
