"""Which records made a row, and where a record went."""
