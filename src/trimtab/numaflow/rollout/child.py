"""One child: its definition, and how a pass wants it. Each step adjusts that, and one write applies it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from trimtab.model import Json, Meta, Resource, View
from trimtab.model.validation import without_nulls
from trimtab.numaflow import labels
from trimtab.numaflow.annotations import CHILDREN, RECYCLABLE_SINCE
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.labels import Retirement, State, TrialResult
from trimtab.planning import Annotation
from trimtab.planning.plan import Delete

T = TypeVar("T")


class RenderedRider(msgspec.Struct, frozen=True, omit_defaults=True):
    """A rider of one child, with its placeholders filled in."""

    manifest: Json
    progressive: bool = False
    position: int = 0
    """In the rollout's list, for error messages."""

    @property
    def identity(self) -> tuple[object, object]:
        metadata = self.manifest.get("metadata")
        return self.manifest.get("kind"), metadata.get("name") if isinstance(metadata, dict) else None

    @property
    def path(self) -> str:
        return f"spec.riders[{self.position}].definition"


class Definition(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a child was made from, which it keeps in an annotation.

    The version in service can then be scaled, restored and compared long after the rollout's spec has moved
    on, whatever defaults Numaflow has added to it.
    """

    spec: Json
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    riders: tuple[RenderedRider, ...] = ()

    @property
    def isb(self) -> str:
        return str(self.spec.get(ISB_FIELD, ""))

    @property
    def instance(self) -> str | None:
        """Which of Numaflow's controllers runs the child."""
        return self.annotations.get(labels.INSTANCE)

    @property
    def buffers(self) -> set[tuple[str, int]]:
        """A Pipeline's buffers, by vertex and partition. Numaflow deletes those that a new spec lacks."""
        readers = (each for each in self.spec.get("vertices", ()) if "source" not in each)
        return {(each["name"], n) for each in readers for n in range(min(each.get("partitions") or 1, 1000))}

    def encode(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()

    def with_spec(self, **fields: object) -> "Definition":
        """A copy with these fields in its spec. A None removes its field."""
        return msgspec.structs.replace(self, spec=without_nulls(self.spec | fields))


DEFINITION: Annotation[Definition | None] = Annotation(
    "trimtab/definition",
    msgspec.json.Decoder(Definition).decode,
    None,
    CHILDREN,
    "The spec, labels, annotations and riders that the child was made from.",
    Definition.encode,
)


@dataclass
class Child:
    resource: Resource[Content]
    vertices_in: Callable[[Json, str], dict[str, Json]]
    """Its workload's `vertices`."""
    name: str
    state: State
    live: Content
    """The object as it is stored. That of a child that is yet to be created has only a name."""
    applied: Definition
    """The definition that the stored object was made from."""
    definition: Definition
    """The definition that it should have after this pass."""
    labels: dict[str, str | None] = field(default_factory=dict)
    annotations: dict[str, str | None] = field(default_factory=dict)
    pods: dict[str, int] = field(default_factory=dict)
    """The vertices whose scale is pinned, each with its number of pods."""
    lifecycle: Json = field(default_factory=dict)
    """Overrides fields of the definition's `lifecycle`."""
    replicas: Json = field(default_factory=dict)
    why: str = "it was changed by someone else"
    deletion: Delete | None = None

    @property
    def title(self) -> str:
        return f"{self.resource.kind} {self.name}"

    @property
    def vertices(self) -> dict[str, Json]:
        return self.vertices_in(self.definition.spec, self.name)

    @property
    def failed(self) -> bool:
        return self.label(labels.RESULT) == TrialResult.FAILED

    def label(self, key: str) -> str | None:
        return self.labels.get(key, self.live.metadata.labels.get(key))

    def annotation(self, key: str) -> str:
        return self.annotations.get(key, self.live.metadata.annotations.get(key)) or ""

    def read(self, annotation: Annotation[T]) -> T:
        """The annotation's value, with the changes that this pass has made so far."""
        if (key := annotation.key) not in self.annotations:
            return annotation.read(self.live)
        return annotation.read(View(Meta(self.name, annotations={key: self.annotation(key)})))

    def write(self, annotation: Annotation[T], value: T | None) -> None:
        self.annotations |= annotation.encode(self.live, value)

    def stop_pods(self) -> None:
        self.pods = dict.fromkeys(self.vertices, 0)

    def retire(self, reason: Retirement, now: float, why: str) -> None:
        self.state, self.why = State.RECYCLABLE, why
        self.labels[labels.STATE_REASON] = reason.value
        self.write(RECYCLABLE_SINCE, now)

    def retire_as_replaced(self, now: float) -> None:
        reason = Retirement.REPLACED_FAILED if self.failed else Retirement.REPLACED
        self.retire(reason, now, "a newer trial replaces it")

    def delete(self, why: str, event: tuple[str, str] | None = None) -> None:
        api, live = self.resource, self.live
        self.deletion = Delete(resource=api, target=live, noun=api.kind, event=event, why=why, blocking=False)
