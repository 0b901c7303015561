"""Erases a person from the lake: its deliveries, its tables in every kept release, and its records."""

# The follower that an erasure wakes, since it may change rows without adding a release.
ONLINE_STORE = "online store"
