"""Erases a person from the lake: from its deliveries, its tables in every kept release, and its database.

`forget` has the steps. `survey` finds what must change, `rebuild` makes those partitions again without the
person, `commit` swaps them in, and `texts` and `remains` remove what is left.
"""

# The follower that an erasure marks as behind, since it may change rows without adding a release.
ONLINE_STORE = "online store"
