"""One child as a pass wants it. Each step of the pass adjusts that, and one write makes it so."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from trimtab.model.meta import Json, Meta, Resource, View
from trimtab.numaflow import labels
from trimtab.numaflow.annotations import RECYCLABLE_SINCE
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.labels import Retirement, State, TrialResult
from trimtab.numaflow.rollout.definition import Definition
from trimtab.planning.annotations import Annotation
from trimtab.planning.plan import Delete

T = TypeVar("T")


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
        resource = self.resource
        self.deletion = Delete(
            resource=resource, target=self.live, noun=resource.kind, event=event, why=why, blocking=False
        )
