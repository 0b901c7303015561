"""History and upkeep: tags, rollbacks, compaction, expiry, sweeping and erasure."""
