"""The coscheduling plugin of scheduler-plugins, run as a second scheduler."""

from collections.abc import Iterator

from trimtab.model.meta import Resource, View
from trimtab.planning.dependents import Dependent
from trimtab.planning.observed import Observed
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.features.gang.members import GANG_LABEL, assign_scheduler, is_gang, minimum
from trimtab.ray.cluster.spec import Cluster

POD_GROUP = Resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", View)


def shape(pod: PodDraft) -> None:
    assign_scheduler(pod, "scheduler-plugins-scheduler", {})
    if is_gang(pod.cluster):
        pod.labels["scheduling.x-k8s.io/pod-group"] = pod.cluster.name


def dependents(cluster: Cluster, _: Observed) -> Iterator[Dependent]:
    if is_gang(cluster):
        why = f"{GANG_LABEL} asks for it"
        yield Dependent(POD_GROUP, cluster.name, {"spec": minimum(cluster)}, why, updatable=True)


FEATURE = Feature(shape=shape, dependents=dependents)
