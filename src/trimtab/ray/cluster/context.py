"""Collects what one pass decides, and puts it into stages in a safe order."""

from dataclasses import dataclass, field

from trimtab.model.pod import POD, Pod
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Action, Delete, Patch, Recheck, Stage, earliest
from trimtab.planning.requests import Read
from trimtab.planning.status import Condition
from trimtab.ray import labels
from trimtab.ray.cluster.head.lineage import Lineage
from trimtab.ray.cluster.inventory import Inventory
from trimtab.ray.cluster.spec import Cluster, WorkerGroup

MAX_PODS_PER_PASS = 128
"""A longer pass would leave its own cluster's status and head waiting."""

Replica = list[Pod]
"""One pod, or several that stand together."""


@dataclass(slots=True)
class ClusterContext:
    cluster: Cluster
    observed: Observed
    inventory: Inventory
    lineage: Lineage

    # The stages, in their order.
    intent: list[Action] = field(default_factory=list)
    rechecks: list[Recheck] = field(default_factory=list)
    unlistings: list[Action] = field(default_factory=list)
    """Heads leave their Service before anything else happens to them."""
    removals: list[Action] = field(default_factory=list)
    """Before any creation, because the autoscaler counts pods."""
    succession: list[Stage] = field(default_factory=list)
    dependents: list[Action] = field(default_factory=list)
    new_head: list[Stage] = field(default_factory=list)
    """Before the workers, which could otherwise use up the quota that it needs."""
    new_workers: list[Action] = field(default_factory=list)

    head: Pod | None = None
    """The head in use."""
    workers: list[Pod] = field(default_factory=list)
    """The workers that stay."""
    pods_must_wait: bool = False
    """Something that new pods need is not there yet. A cause says what."""
    removed: set[str] = field(default_factory=set)
    causes: list[Cause] = field(default_factory=list)
    """Why the cluster is not ready, the most telling first."""
    halts: list[Cause] = field(default_factory=list)
    """Why a rolling update does not go on."""
    conditions: list[Condition] = field(default_factory=list)
    requests: list[Read] = field(default_factory=list)
    wake_at: float | None = None

    @property
    def stages(self) -> list[Stage]:
        return [
            self.intent,
            self.rechecks,
            self.unlistings,
            self.removals,
            *self.succession,
            self.dependents,
            *self.new_head,
            self.new_workers,
        ]

    def wake(self, moment: float | None) -> None:
        self.wake_at = earliest(self.wake_at, moment)

    def recheck(self, check: Recheck) -> None:
        if check not in self.rechecks:
            self.rechecks.append(check)

    def remove(self, pod: Pod, why: str) -> None:
        if pod.uid in self.removed:
            return
        node_type = pod.metadata.labels.get(labels.NODE_TYPE)
        if node_type == labels.HEAD:
            self.unlistings.append(unlist(pod))
        if node_type != labels.WORKER and not pod.terminating:
            self.removals.append(
                Delete(resource=POD, target=pod, noun="HeadPod", retry_key="delete/head", why=why)
            )
        elif not pod.terminating:
            retry_key = delete_topic(pod.metadata.labels.get(labels.GROUP, ""))
            # Once it has been refused, it holds back its own group's new pods and nothing else.
            blocking = retry_key not in self.observed.backoffs
            self.removals.append(
                Delete(
                    resource=POD,
                    target=pod,
                    noun="WorkerPod",
                    retry_key=retry_key,
                    why=why,
                    blocking=blocking,
                )
            )
        self.removed.add(pod.uid)


def create_topic(group: WorkerGroup) -> str:
    return f"create/workers/{group.name}"


def delete_topic(group_name: str) -> str:
    return f"delete/workers/{group_name}"


def unlist(head: Pod) -> Patch:
    """The head's Service publishes unready addresses too, so a head stays in DNS until its label changes."""
    changes = {"metadata": {"labels": {labels.NODE_TYPE: labels.RETIRED_HEAD}}}
    return Patch(resource=POD, target=head, changes=changes, why="it leaves the head's Service")
