"""Search: the index narrows the catalog to a few candidates, which are then ranked in ways that can be explained."""
