"""What a RayService must remember and its status has no field for. It is kept in one annotation."""

import msgspec
from msgspec import Struct

from trimtab.health.trial import Stopwatch, TrialFailure
from trimtab.model.core import Custom
from trimtab.planning.plan import Patch, annotate
from trimtab.ray.api.service import RAY_SERVICE

ANNOTATION = "trimtab/service-state"
MAX_CONFIG_BYTES = 40 * 1024
"""All annotations together may take 256 KiB, and kubectl keeps a copy of the spec in one."""


class Delivery(Struct, frozen=True, omit_defaults=True):
    """The Serve config that one cluster accepted last."""

    digest: str = ""
    """Of the very body. Empty from just before another is sent, since that one may land unseen."""
    at: float = 0
    config: str = ""
    """For when the spec has moved on, and this cluster's head must be told again. Empty if too large."""


class Memory(Struct, frozen=True, omit_defaults=True):
    owner: str = ""
    """The UID, so that a copy of the manifest starts afresh."""
    deliveries: dict[str, Delivery] = {}
    stopwatch: Stopwatch | None = None
    failure: TrialFailure | None = None


def recall(subject: Custom) -> Memory:
    try:
        memory = msgspec.json.decode(subject.metadata.annotations.get(ANNOTATION, "{}"), type=Memory)
    except (msgspec.DecodeError, RecursionError):
        memory = Memory()
    return memory if memory.owner == subject.uid else Memory(subject.uid)


def keep(subject: Custom, memory: Memory) -> list[Patch]:
    if memory == recall(subject):
        return []
    return [annotate(RAY_SERVICE, subject, {ANNOTATION: msgspec.json.encode(memory).decode()}, why="")]
