"""RayCluster. `planner` is the place to start. Each layer below imports only from those after it.

- `updates`, `suspension`, `teardown`, `validation` and `status` are about the cluster as a whole.
- `one_head` keeps exactly one head. `workers/` scales, updates and drains the workers.
- `pods/` builds pods, takes the inventory, diagnoses pods and removes the dead ones.
- `features/` has the optional parts of the API. `fault_tolerance/` has the stores, and fences a lost head.
- The other modules are shared. `context` lists the stages of the plan.
"""
