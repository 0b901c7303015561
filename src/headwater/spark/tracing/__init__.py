"""Traces a job's Spark Connect plans, for its column lineage, its row ids and whether it keeps days apart.

`jobs` is the entry point. `steps` and `expressions` walk a plan with the algebra of `headwater.lineage.tracing`.
"""
