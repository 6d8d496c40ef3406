"""The kinds that `explain` and `status` know. A new kind needs one line in `KINDS`."""

from collections.abc import Callable
from dataclasses import dataclass

from trimtab.model.meta import Json
from trimtab.model.observed import Kind
from trimtab.ray.cluster.kind import ray_cluster_kind
from trimtab.ray.settings import Settings


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    progress: Callable[[Json], str]
    """A word or two from a stored status."""


def _workers(status: Json) -> str:
    return f"{status.get('readyWorkerReplicas', 0)}/{status.get('desiredWorkerReplicas', 0)} workers"


KINDS = [
    Entry(ray_cluster_kind(Settings()), _workers),
]


def kind_named(name: str) -> Kind | None:
    """By any name that kubectl takes: the kind or its plural, in any case, with or without the group."""
    for entry in KINDS:
        resource = entry.kind.resource
        if name.lower().removesuffix(f".{resource.group}") in (resource.kind.lower(), resource.plural):
            return entry.kind
    return None
