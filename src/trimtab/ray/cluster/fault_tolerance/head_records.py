"""The record of the fault-tolerant heads that may still be running.

A pod that is deleted by force, or while we are not looking, leaves no word of where it ran or whether it
stopped. So each head is noted on the cluster once it has a node, and stays there until it is known to
have stopped.
"""

from collections.abc import Iterable
from typing import Self

import msgspec

from trimtab.model.digest import fingerprint
from trimtab.model.meta import Part, View
from trimtab.model.pod import Pod
from trimtab.ray.cluster.annotations import FT_ENABLED
from trimtab.ray.cluster.fault_tolerance.redis_store import GUARDED

ANNOTATION = "trimtab/running-heads"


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


def may_write(head: Pod) -> bool:
    """Whether, going by the pod alone, it can be using the store."""
    has_store = head.metadata.annotations.get(FT_ENABLED.key) != "false"
    return has_store and bool(head.spec.node_name) and not head.ended


def read(cluster: View) -> list[HeadRecord]:
    seal, _, text = cluster.metadata.annotations.get(ANNOTATION, "").partition(" ")
    # As in the lineage, the seal makes a copy from another cluster, or an edit, count for nothing.
    return msgspec.json.decode(text, type=list[HeadRecord]) if seal == fingerprint(cluster.uid, text) else []


def render(cluster: View, tenures: Iterable[HeadRecord]) -> str | None:
    text = msgspec.json.encode(list(tenures)).decode()
    return None if text == "[]" else f"{fingerprint(cluster.uid, text)} {text}"
