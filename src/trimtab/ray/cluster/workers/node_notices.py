"""Signs that a worker's node is about to go, and whether we may act on them.

Ray cannot take a drain back, so a sign that can be taken back is acted on only with consent.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from trimtab.model import Node, Pod, parse_duration, seconds
from trimtab.model.core import Taint
from trimtab.model.template import TemplateSpec, Toleration
from trimtab.ray.cluster.annotations import DISRUPTION_BUDGET, DRAIN_TIMEOUT
from trimtab.ray.cluster.context import ClusterContext, Replica
from trimtab.ray.cluster.spec import Cluster, WorkerGroup

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"

# Stricter than `parse_duration`, for which a "1" that means yes would be one second.
_GO_DURATION = re.compile(r"(\d{1,6}(\.\d+)?(h|m|s|ms)){1,4}", re.ASCII)


class Urgency(IntEnum):
    HINT = 1
    """It may be taken back, or may stand for days."""
    ORDER = 2
    """An administrator asks Trimtab to empty the node, which is consent in itself."""
    TERMINATION = 3
    """The machine goes, whatever runs on it."""


_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
_SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"
_TAINTS = {
    # Karpenter taints before it has a new node, and removes the taint if that node fails to start.
    "karpenter.sh/disrupted": Urgency.HINT,
    "karpenter.sh/disruption": Urgency.HINT,
    # The cluster autoscaler removes its taint when an eviction fails, and when it restarts.
    "ToBeDeletedByClusterAutoscaler": Urgency.HINT,
    # AWS can cancel a scheduled event, and the handler then removes the taint.
    "aws-node-termination-handler/scheduled-maintenance": Urgency.HINT,
    "trimtab/drain": Urgency.ORDER,
    "aws-node-termination-handler/spot-itn": Urgency.TERMINATION,
    "aws-node-termination-handler/asg-lifecycle-termination": Urgency.TERMINATION,
    "cloud.google.com/impending-node-termination": Urgency.TERMINATION,
    _SHUTDOWN: Urgency.TERMINATION,
}


class Notice(NamedTuple):
    urgency: Urgency
    why: str
    """A phrase such as "node a is cordoned"."""
    node: Node


class Protection(NamedTuple):
    pod: Pod
    annotation: str
    until: float | None = None


def notice_for(ctx: ClusterContext, group: WorkerGroup, replica: Replica) -> Notice | None:
    """The most urgent sign on any of the replica's nodes."""
    nodes = filter(None, ((ctx.observed.nodes or {}).get(pod.spec.node_name) for pod in replica))
    notices = (notice for node in nodes for notice in _notices(node, group.template.spec))
    return max(notices, key=lambda notice: notice.urgency, default=None)


def reason_to_leave(node: Node, template: TemplateSpec) -> str:
    """Why pods of this template should leave the node, or nothing."""
    return next((notice.why for notice in _notices(node, template)), "")


def termination_of(node: Node) -> Notice | None:
    """The sign that the machine will surely go, whether or not it keeps new pods away."""
    notices = (_notice_of(node, taint) for taint in node.spec.taints)
    return next((each for each in notices if each and is_certain(each)), None)


def is_certain(notice: Notice) -> bool:
    """Whether the machine will surely go. Waiting then only shortens the time that the work has to move."""
    return notice.urgency is Urgency.TERMINATION


def has_consent(cluster: Cluster, notice: Notice) -> bool:
    """Whether someone has asked for workers to be drained on such a notice."""
    if not DRAIN_TIMEOUT.read(cluster.subject):
        return False
    annotated = DRAIN_TIMEOUT.is_set(cluster.subject) or DISRUPTION_BUDGET.is_set(cluster.subject)
    return notice.urgency > Urgency.HINT or annotated or cluster.settings.drain_on_cordon


def find_protection(ctx: ClusterContext, replica: Replica) -> Protection | None:
    """A pod that its user has marked as not to be moved, and the annotation that says so."""
    for pod in replica:
        if _is_false(pod.metadata.annotations.get(SAFE_TO_EVICT, "")):
            return Protection(pod, SAFE_TO_EVICT)
        if protection := _karpenter_protection(ctx, pod):
            return protection
    return None


def _is_false(value: str) -> bool:
    return value.strip().lower() == "false"


def _karpenter_protection(ctx: ClusterContext, pod: Pod) -> Protection | None:
    """Karpenter takes `true`, or a duration from the pod's start on its node.

    It ignores any other value. We let that protect too, because a drain cannot be taken back.
    """
    value = pod.metadata.annotations.get(DO_NOT_DISRUPT, "false")
    if _is_false(value):
        return None
    if not _GO_DURATION.fullmatch(value):
        return Protection(pod, DO_NOT_DISRUPT)
    scheduled = pod.condition("PodScheduled")
    started_at = max(pod.created_at, seconds(scheduled.last_transition_time if scheduled else None))
    until = started_at + parse_duration(value)
    return None if ctx.due_or_wake(until) else Protection(pod, DO_NOT_DISRUPT, until)


def _notices(node: Node, template: TemplateSpec) -> Iterator[Notice]:
    """Only a sign that keeps the pods' replacements away counts. Otherwise we would replace them for ever."""
    if template.node_name:
        return
    if node.spec.unschedulable and _repels(_CORDON, template):
        yield Notice(Urgency.HINT, f"node {node.name} is cordoned", node)
    for taint in node.spec.taints:
        if (notice := _notice_of(node, taint)) and _repels(taint, template):
            yield notice


def _notice_of(node: Node, taint: Taint) -> Notice | None:
    # The shutdown taint is set only on a machine that is off, and stays for a moment after that is back.
    if taint.key not in _TAINTS or (taint.key == _SHUTDOWN and node.ready):
        return None
    return Notice(_TAINTS[taint.key], f"node {node.name} has the taint {taint.key}", node)


def _repels(taint: Taint, template: TemplateSpec) -> bool:
    binding = taint.effect in ("NoSchedule", "NoExecute")
    return binding and not any(_tolerates(each, taint) for each in template.tolerations)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    any_value = toleration.operator == "Exists"
    names_it = toleration.key == taint.key or (any_value and not toleration.key)
    has_its_value = any_value or toleration.value == taint.value
    return names_it and has_its_value and toleration.effect in ("", taint.effect)
