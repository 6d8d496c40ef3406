"""Volcano: every cluster is a gang, and its labels choose the queue, priority and topology."""

from collections.abc import Iterator

from trimtab.model.meta import Json, Resource, View
from trimtab.model.validation import Problem
from trimtab.planning.dependents import Dependent, inherited_annotations
from trimtab.planning.observed import Observed
from trimtab.ray import labels
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.features.gang.members import assign_scheduler, minimum
from trimtab.ray.cluster.spec import Cluster

POD_GROUP = Resource("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", View)

QUEUE, PRIORITY_CLASS = "volcano.sh/queue-name", "ray.io/priority-class-name"
TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
HIGHEST_TIER = "volcano.sh/network-topology-highest-tier-allowed"


def shape(pod: PodDraft) -> None:
    assign_scheduler(pod, "volcano", {QUEUE: QUEUE, PRIORITY_CLASS: PRIORITY_CLASS})
    pod.annotations["scheduling.k8s.io/group-name"] = _group_name(pod.cluster)
    pod.annotations["volcano.sh/task-spec"] = pod.group.name


def dependents(cluster: Cluster, _: Observed) -> Iterator[Dependent]:
    if cluster.origin != "RayJob":  # A job owns the PodGroup, which also covers its submitter.
        yield pod_group(cluster, minimum(cluster))


def pod_group(cluster: Cluster, size: Json) -> Dependent:
    marks, spec = cluster.subject.metadata.labels, dict(size)
    for field, label in (("queue", QUEUE), ("priorityClassName", PRIORITY_CLASS)):
        if marks.get(label):
            spec[field] = marks[label]
    if TOPOLOGY_MODE in marks:
        tier = {"highestTierAllowed": int(marks[HIGHEST_TIER])} if HIGHEST_TIER in marks else {}
        spec["networkTopology"] = {"mode": marks[TOPOLOGY_MODE], **tier}
    why, annotations = "Volcano places the pods together", inherited_annotations(cluster.subject)
    return Dependent(POD_GROUP, _group_name(cluster), {"spec": spec}, why, {}, annotations, updatable=True)


def problems(cluster: Cluster) -> Iterator[Problem]:
    marks = cluster.subject.metadata.labels
    if TOPOLOGY_MODE not in marks:
        return
    if marks[TOPOLOGY_MODE] not in ("hard", "soft"):
        yield Problem(f"metadata.labels.{TOPOLOGY_MODE}", "must be hard or soft")
    if not marks.get(HIGHEST_TIER, "0").isdecimal():
        yield Problem(f"metadata.labels.{HIGHEST_TIER}", "must be a whole number")


def _group_name(cluster: Cluster) -> str:
    job = cluster.subject.metadata.labels.get(labels.ORIGIN_NAME) if cluster.origin == "RayJob" else None
    return f"ray-{job or cluster.name}-pg"


FEATURE = Feature(problems=problems, shape=shape, dependents=dependents)
