"""Runs planners: caches, queue, backoff, the executor, pollers and leadership. Knows none of our kinds."""
