"""Upkeep of the lake: tags, rollbacks, compaction, expiry, sweeping, verification and erasure."""
