"""RayCluster. `planner` is the place to start."""
