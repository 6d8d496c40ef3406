"""RayJob: one attempt at a time, each with one submission."""
