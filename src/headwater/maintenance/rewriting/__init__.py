"""Replaces partitions in place, in every kept release and held day. Erasure and mending both do this.

`history` lists the partitions, each with a state of the lake to rebuild it in, and collects their `Replacements`.
`rewrite` then swaps those in. Everything else in Headwater only adds releases.
"""
