"""The record of the fault-tolerant heads that may still be running.

A pod that is deleted by force, or while we are not looking, leaves no trace of where it ran or whether it
stopped. So each head is noted on the cluster once it has a node, and stays there until it is known to
have stopped.
"""

from collections.abc import Sequence
from typing import Self

from trimtab.model.meta import Part
from trimtab.model.pod import Pod
from trimtab.planning.annotations import SEAL_IN_FRONT, Annotation, json_state
from trimtab.ray.cluster.annotations import FT_ENABLED
from trimtab.ray.cluster.fault_tolerance.redis_store import GUARDED


class HeadRecord(Part, frozen=True, omit_defaults=True):
    name: str
    uid: str
    node: str
    guarded: bool = False
    vanished_at: int | None = None
    """When its pod was first found missing."""

    @classmethod
    def of(cls, head: Pod) -> Self:
        return cls(head.name, head.uid, head.spec.node_name, head.metadata.annotations.get(GUARDED) == "true")


RUNNING_HEADS: Annotation[Sequence[HeadRecord]] = json_state(
    "trimtab/running-heads",
    list[HeadRecord],
    (),
    "RayCluster",
    "The fault-tolerant heads that may still be running, and their nodes.",
    SEAL_IN_FRONT,
)


def may_write(head: Pod) -> bool:
    """Whether, going by the pod alone, it can be using the store."""
    has_store = head.metadata.annotations.get(FT_ENABLED.key) != "false"
    return has_store and bool(head.spec.node_name) and not head.ended
