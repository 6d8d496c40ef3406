"""PodDisruptionBudgets, on request.

Kubernetes works out `maxUnavailable` and percentages from the owner's scale subresource. A RayCluster has
none, so we do that sum ourselves, write a plain `minAvailable`, and keep it in step with `replicas`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from trimtab.model import POD, Pod, Resource, View, name_suffix
from trimtab.planning import Dependent, Observed
from trimtab.ray import labels
from trimtab.ray.cluster.annotations import DISRUPTION_BUDGET, DRAIN, PROTECT_HEAD, pending_successors
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.spec import Cluster, WorkerGroup

BUDGET = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", View)


def dependents(cluster: Cluster, observed: Observed) -> Iterator[Dependent]:
    if PROTECT_HEAD.read(cluster.subject):
        yield _budget(cluster, f"{cluster.name}-head", {labels.NODE_TYPE: labels.HEAD}, 1, PROTECT_HEAD.key)
    if (share := DISRUPTION_BUDGET.read(cluster.subject)) is None:
        return
    workers: dict[str, list[Pod]] = defaultdict(list)
    for pod in observed.owned(POD):
        if labels.node_type(pod) == labels.WORKER and not pod.terminating and not pod.ended:
            workers[labels.group(pod)].append(pod)
    for group in cluster.workers:
        pods, allowed = workers[group.name], share.of(group.replicas)
        # Not times the hosts: each eviction may be from another replica, and costs the whole of it.
        needed = max(group.pod_count + count_extra(group, pods, allowed) - allowed, 0)
        # The suffix keeps cluster a-b with group c apart from cluster a with group b-c.
        stem = f"{cluster.name}-{group.name}".lower().replace(".", "-")
        name = f"{stem}-{name_suffix(cluster.name, group.name)}"
        selector = {labels.NODE_TYPE: labels.WORKER, labels.GROUP: group.name}
        yield _budget(cluster, name, selector, needed, DISRUPTION_BUDGET.key, unready_policy(pods))


def count_extra(group: WorkerGroup, pods: Sequence[Pod], allowed: int) -> int:
    """Pods beyond the group's size, each of which would otherwise let one more eviction through.

    Where some evictions are allowed, a successor counts only once it is ready. One that finds no node must
    not use up the budget.
    """
    surplus = max(len(pods) - group.pod_count, 0)
    if not allowed:
        return surplus if group.pod_count else 0
    return min(surplus, sum(pod.ready for pod in pending_successors(pods)))


def unready_policy(pods: Sequence[Pod]) -> str:
    """An unready pod must not hold up its node's drain, unless it may be unready only because it drains.

    A RayService's worker fails its readiness probe as soon as it drains, with requests still in flight.
    """
    return "IfHealthyBudget" if any(map(DRAIN.read, pods)) else "AlwaysAllow"


def _budget(
    cluster: Cluster,
    name: str,
    selector: dict[str, str],
    needed: int,
    annotation: str,
    policy: str = "AlwaysAllow",
) -> Dependent:
    own = {labels.CLUSTER: cluster.name}
    spec = {
        "selector": {"matchLabels": own | selector},
        "minAvailable": min(needed, 2**31 - 1),
        "unhealthyPodEvictionPolicy": policy,
    }
    why = f"the annotation {annotation} asks for it"
    return Dependent(BUDGET, name, {"spec": spec}, why, own, updatable=True, needed_by_pods=False)


FEATURE = Feature(dependents=dependents, pruned=[BUDGET])
