"""The features of the RayCluster API, one module each. The planner knows them through this table alone."""

from trimtab.ray.cluster import fault_tolerance
from trimtab.ray.cluster.features import (
    auth,
    autoscaler,
    disruption_budget,
    gang,
    history,
    ingress,
    network_policy,
    services,
    serving,
    tls,
)

# In the order in which they shape a pod: those that add containers come before those that configure them.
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
)
