"""The coscheduling plugin of scheduler-plugins, run as a second scheduler."""

from collections.abc import Iterator

from trimtab.model.companions import Companion
from trimtab.model.meta import Resource, View
from trimtab.model.observed import Observed
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.gang.members import GANG_LABEL, hand_over, is_gang, minimum
from trimtab.ray.cluster.spec import Cluster

POD_GROUP = Resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", View)


def shape(pod: PodDraft) -> None:
    hand_over(pod, "scheduler-plugins-scheduler", {})
    if is_gang(pod.cluster):
        pod.labels["scheduling.x-k8s.io/pod-group"] = pod.cluster.name


def companions(cluster: Cluster, _: Observed) -> Iterator[Companion]:
    if is_gang(cluster):
        why = f"{GANG_LABEL} asks for it"
        yield Companion(POD_GROUP, cluster.name, {"spec": minimum(cluster)}, why, updatable=True)


FEATURE = Feature(shape=shape, companions=companions)
