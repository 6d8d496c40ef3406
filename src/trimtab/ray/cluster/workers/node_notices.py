"""Signs that a worker's node is about to go."""

from trimtab.model import Node
from trimtab.model.core import Taint
from trimtab.model.template import TemplateSpec, Toleration
from trimtab.ray.cluster.context import ClusterContext, Replica
from trimtab.ray.cluster.spec import WorkerGroup

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
_TERMINATION_TAINTS = frozenset(
    {
        "cloud.google.com/impending-node-termination",
        "aws-node-termination-handler/spot-itn",
        "aws-node-termination-handler/asg-lifecycle-termination",
        "aws-node-termination-handler/scheduled-maintenance",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "ToBeDeletedByClusterAutoscaler",
        "node.cloudprovider.kubernetes.io/shutdown",
        "trimtab/drain",
    }
)


def reason_to_move(ctx: ClusterContext, group: WorkerGroup, replica: Replica) -> str:
    """Why one of the replica's pods should leave its node, or nothing."""
    for pod in replica:
        node = (ctx.observed.nodes or {}).get(pod.spec.node_name)
        if node is not None and (why := reason_to_leave(node, group.template.spec)):
            return why
    return ""


def reason_to_leave(node: Node, template: TemplateSpec) -> str:
    """Why pods of this template should leave the node, or nothing.

    Only a sign that keeps their replacements away counts. Otherwise we would replace them for ever.
    """
    if template.node_name:
        return ""
    if node.spec.unschedulable and _repels(_CORDON, template):
        return f"node {node.name} is cordoned"
    for taint in node.spec.taints:
        if taint.key in _TERMINATION_TAINTS and _repels(taint, template):
            return f"node {node.name} has the taint {taint.key}"
    return ""


def _repels(taint: Taint, template: TemplateSpec) -> bool:
    binding = taint.effect in ("NoSchedule", "NoExecute")
    return binding and not any(_tolerates(each, taint) for each in template.tolerations)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    any_value = toleration.operator == "Exists"
    names_it = toleration.key == taint.key or (any_value and not toleration.key)
    has_its_value = any_value or toleration.value == taint.value
    return names_it and has_its_value and toleration.effect in ("", taint.effect)
