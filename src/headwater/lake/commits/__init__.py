"""Commits the changes of concurrent runs, in batches, with optimistic concurrency control.

A run builds without locking any table, and then queues a *commit request* (`requests`). One waiting run becomes the
*leader* (`commit_queue`). It validates and orders the whole queue, and makes a *commit* of each valid request in one
transaction (`group_commit`, `ordering`). A request has a *conflict* if another commit replaced something that its run
read. That run plans again, and queues a new request.

So that no run starves, one that has had several conflicts gets a *claim*: until it has committed, requests that would
conflict with it again stay in the queue. An older claim outranks a newer one.
"""
