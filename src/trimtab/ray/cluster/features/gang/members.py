"""What the schedulers have in common: who is in a gang, and what its members need."""

from collections.abc import Iterable, Mapping

from trimtab.model import quantity
from trimtab.model.meta import Json
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.spec import Cluster, Group, total_resources

GANG_LABEL = "ray.io/gang-scheduling-enabled"


def is_gang(cluster: Cluster) -> bool:
    """As in KubeRay, the label's value does not matter."""
    return GANG_LABEL in cluster.subject.metadata.labels


def assign_scheduler(pod: PodDraft, scheduler: str, copied_labels: Mapping[str, str]) -> None:
    """Gives a pod to that scheduler. `copied_labels` maps keys on the cluster to keys on the pod."""
    pod.spec["schedulerName"] = scheduler
    for source, target in copied_labels.items():
        if value := pod.cluster.subject.metadata.labels.get(source):
            pod.labels[target] = value


def minimum(cluster: Cluster, later: Iterable[Group] = ()) -> Json:
    """A PodGroup's size. The workers that an autoscaler adds are welcome, but not waited for.

    Each of `later` is one more pod, which starts only when the others run. Room is kept for it.
    """
    members: list[tuple[Group, int]] = [(cluster.head, 1)]
    for group in cluster.workers:
        replicas = min(group.spec.min_replicas, group.replicas) if cluster.autoscaled else group.replicas
        members.append((group, replicas * group.hosts))
    room = demand([*members, *((each, 1) for each in later)])
    return {"minMember": sum(pods for _, pods in members), "minResources": room}


def demand(members: Iterable[tuple[Group, int]]) -> dict[str, str]:
    """`total_resources` as a manifest holds them."""
    return {name: quantity.render(total) for name, total in sorted(total_resources(members).items()) if total}
