"""PodDisruptionBudgets, on request.

Kubernetes works out `maxUnavailable` and percentages from the owner's scale subresource. A RayCluster has
none, so we do that sum ourselves, write a plain `minAvailable`, and keep it in step with `replicas`.
"""

from collections.abc import Iterator

from trimtab.model import Resource, View, name_suffix
from trimtab.planning import Dependent, Observed
from trimtab.ray import labels
from trimtab.ray.cluster.annotations import DISRUPTION_BUDGET, PROTECT_HEAD
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.spec import Cluster

BUDGET = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", View)


def dependents(cluster: Cluster, observed: Observed) -> Iterator[Dependent]:
    if PROTECT_HEAD.read(cluster.subject):
        yield _budget(cluster, f"{cluster.name}-head", {labels.NODE_TYPE: labels.HEAD}, 1, PROTECT_HEAD.key)
    if (share := DISRUPTION_BUDGET.read(cluster.subject)) is None:
        return
    for group in cluster.workers:
        # Not times the hosts: each eviction may be from another replica, and costs the whole of it.
        needed = max(group.pod_count - share.of(group.replicas), 0)
        # The suffix keeps cluster a-b with group c apart from cluster a with group b-c.
        stem = f"{cluster.name}-{group.name}".lower().replace(".", "-")
        name = f"{stem}-{name_suffix(cluster.name, group.name)}"
        selector = {labels.NODE_TYPE: labels.WORKER, labels.GROUP: group.name}
        yield _budget(cluster, name, selector, needed, DISRUPTION_BUDGET.key)


def _budget(cluster: Cluster, name: str, selector: dict[str, str], needed: int, annotation: str) -> Dependent:
    own = {labels.CLUSTER: cluster.name}
    spec = {
        "selector": {"matchLabels": own | selector},
        "minAvailable": min(needed, 2**31 - 1),
        # A pod that does not work protects nothing, and must not hold up its node's drain.
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    why = f"the annotation {annotation} asks for it"
    return Dependent(BUDGET, name, {"spec": spec}, why, own, updatable=True, needed_by_pods=False)


FEATURE = Feature(dependents=dependents, pruned=[BUDGET])
