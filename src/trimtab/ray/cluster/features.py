"""The features of the RayCluster API. The planner knows them through this table alone."""

from trimtab.ray.cluster import (
    auth,
    autoscaler,
    disruption_budget,
    fault_tolerance,
    gang,
    history,
    ingress,
    network_policy,
    services,
    serving,
    tls,
    updates,
)

# In the order in which they shape a pod: those that add containers come before those that equip them.
FEATURES = (
    services.FEATURE,
    serving.FEATURE,
    autoscaler.FEATURE,
    history.FEATURE,
    fault_tolerance.FEATURE,
    auth.FEATURE,
    tls.FEATURE,
    ingress.FEATURE,
    network_policy.FEATURE,
    disruption_budget.FEATURE,
    gang.FEATURE,
    updates.FEATURE,
)
