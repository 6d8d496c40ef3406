"""Sorts a cluster's pods into those that count and those that do not."""

from collections import defaultdict
from dataclasses import dataclass, field

from trimtab.health.loss import NODE_LOSS_GRACE, Liveness, NodeJudge, NodeVerdict
from trimtab.model.pod import POD, Pod
from trimtab.planning.observed import Observed
from trimtab.planning.requests import Read
from trimtab.ray import labels
from trimtab.ray.cluster.pods.liveness import Inquiry
from trimtab.ray.cluster.spec import Cluster


@dataclass(slots=True)
class Inventory:
    heads: list[Pod] = field(default_factory=list)
    """Every head, whatever its state."""
    workers: dict[str, list[Pod]] = field(default_factory=lambda: defaultdict(list))
    """Every worker, whatever its state, by group."""
    verdicts: dict[str, NodeVerdict] = field(default_factory=dict)
    """By UID, for each pod whose node is silent or gone."""
    strangers: list[Pod] = field(default_factory=list)
    """Heads in all but ownership. The Service selects them, and we may not touch them."""
    requests: list[Read] = field(default_factory=list)

    @property
    def pods(self) -> list[Pod]:
        return [*self.heads, *(pod for group in self.workers.values() for pod in group)]

    def is_lost(self, pod: Pod) -> bool:
        verdict = self.verdicts.get(pod.uid)
        return verdict is not None and verdict.lost

    def is_alive(self, pod: Pod) -> bool:
        return not (pod.terminating or pod.ended or self.is_lost(pod))


def take_inventory(cluster: Cluster, observed: Observed) -> Inventory:
    inventory = Inventory()
    for pod in sorted(observed.related(POD), key=lambda pod: pod.name):
        node_type = pod.metadata.labels.get(labels.NODE_TYPE)
        if not pod.is_owned_by(cluster.subject):
            if node_type == labels.HEAD and not pod.terminating:
                inventory.strangers.append(pod)
        elif node_type in (labels.HEAD, labels.RETIRED_HEAD):
            inventory.heads.append(pod)
        elif node_type == labels.WORKER:
            inventory.workers[pod.metadata.labels.get(labels.GROUP, "")].append(pod)
    _judge_suspects(cluster, observed, inventory)
    return inventory


def _judge_suspects(cluster: Cluster, observed: Observed, inventory: Inventory) -> None:
    grace = NODE_LOSS_GRACE.read(cluster.subject)
    judge = NodeJudge(
        observed.nodes, observed.now, cluster.settings.node_loss_grace if grace is None else grace
    )
    pods = inventory.pods
    suspects = [pod for pod in pods if judge.is_suspect(pod)]
    if not suspects:
        return
    heads = [pod for pod in inventory.heads if not pod.terminating and not pod.ended]
    witness = next(
        (pod for pod in pods if pod.ready and not pod.terminating and not judge.is_suspect(pod)), None
    )
    inquiry = Inquiry(cluster, observed, min(heads, key=lambda pod: pod.created_at, default=None), witness)
    for pod in suspects:
        group = inquiry.group_of(pod)
        # A pod that was told to go is beyond saving, so nothing that it or its template says matters.
        doomed = pod.terminating or pod.ended
        tolerations = group.template.spec.tolerations if group and not doomed else ()
        testimony = Liveness.DEAD if doomed else inquiry.testimony(pod)
        verdict = inventory.verdicts[pod.uid] = judge.judge(pod, tolerations, testimony)
        if not doomed and not verdict.proven:
            inventory.requests += inquiry.requests(pod)
