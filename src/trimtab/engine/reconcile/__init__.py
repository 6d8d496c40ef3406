"""One pass over one object, from the work queue to the writes. `reconciler` is the place to start."""
