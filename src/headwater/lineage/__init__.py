"""OpenLineage events: how they are made, stored and sent."""
