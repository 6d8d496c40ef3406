"""Signs that a worker's node is about to go, and whether we may act on them.

Ray cannot take a drain back, so a sign that can be taken back is acted on only with consent.
"""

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


def notice_for(ctx: ClusterContext, group: WorkerGroup, replica: Replica) -> Notice | None:
    """The most urgent sign on any of the replica's nodes."""
    nodes = filter(None, ((ctx.observed.nodes or {}).get(pod.spec.node_name) for pod in replica))
    notices = (notice for node in nodes for notice in _notices(node, group.template.spec))
    return max(notices, key=lambda notice: notice.urgency, default=None)


def reason_to_leave(node: Node, template: TemplateSpec) -> str:
    """Why pods of this template should leave the node, or nothing."""
    return next((notice.why for notice in _notices(node, template)), "")


def is_certain(notice: Notice) -> bool:
    """Whether the machine will surely go. Waiting then only shortens the time that the work has to move."""
    return notice.urgency is Urgency.TERMINATION


def has_consent(cluster: Cluster, notice: Notice) -> bool:
    """Whether someone has asked for workers to be drained on such a notice."""
    if not DRAIN_TIMEOUT.read(cluster.subject):
        return False
    annotated = DRAIN_TIMEOUT.is_set(cluster.subject) or DISRUPTION_BUDGET.is_set(cluster.subject)
    return notice.urgency > Urgency.HINT or annotated or cluster.settings.drain_on_cordon


def find_protection(ctx: ClusterContext, replica: Replica) -> tuple[Pod, str] | None:
    """A pod that its user has marked as not to be moved, and the annotation that says so."""
    for pod in replica:
        if pod.metadata.annotations.get(SAFE_TO_EVICT) == "false":
            return pod, SAFE_TO_EVICT
        if _karpenter_protects(ctx, pod):
            return pod, DO_NOT_DISRUPT
    return None


def _karpenter_protects(ctx: ClusterContext, pod: Pod) -> bool:
    """Karpenter takes `true`, or a duration from the pod's start on its node. It ignores any other value."""
    value = pod.metadata.annotations.get(DO_NOT_DISRUPT)
    if value is None or value == "true":
        return value is not None
    try:
        duration = parse_duration(value)
    except ValueError:
        return False
    scheduled = pod.condition("PodScheduled")
    started_at = max(pod.created_at, seconds(scheduled.last_transition_time if scheduled else None))
    return not ctx.due_or_wake(started_at + duration)


def _notices(node: Node, template: TemplateSpec) -> Iterator[Notice]:
    """Only a sign that keeps the pods' replacements away counts. Otherwise we would replace them for ever."""
    if template.node_name:
        return
    if node.spec.unschedulable and _repels(_CORDON, template):
        yield Notice(Urgency.HINT, f"node {node.name} is cordoned", node)
    for taint in node.spec.taints:
        if taint.key == _SHUTDOWN and node.ready:
            continue  # It is set only on a machine that is off, and stays for a moment after that is back.
        if taint.key in _TAINTS and _repels(taint, template):
            yield Notice(_TAINTS[taint.key], f"node {node.name} has the taint {taint.key}", node)


def _repels(taint: Taint, template: TemplateSpec) -> bool:
    binding = taint.effect in ("NoSchedule", "NoExecute")
    return binding and not any(_tolerates(each, taint) for each in template.tolerations)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    any_value = toleration.operator == "Exists"
    names_it = toleration.key == taint.key or (any_value and not toleration.key)
    has_its_value = any_value or toleration.value == taint.value
    return names_it and has_its_value and toleration.effect in ("", taint.effect)
