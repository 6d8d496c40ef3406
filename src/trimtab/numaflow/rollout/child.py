"""One child as a pass wants it. Each step of the pass adjusts that, and one write makes it so."""

from dataclasses import dataclass, field

import msgspec

from trimtab.model.meta import Json, timestamp
from trimtab.numaflow import labels, mirror
from trimtab.numaflow.api.inner import Count
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.labels import Retirement, State, TrialResult
from trimtab.numaflow.rollout import definition
from trimtab.numaflow.rollout.definition import Definition
from trimtab.numaflow.rollout.shapes import MONO_VERTEX, Shape
from trimtab.planning.plan import Change, Delete

EARLIER_PODS = "trimtab/earlier-pods"
"""For each vertex, how many pods were in service before the trial that this child took part in."""


@dataclass(kw_only=True)
class Child:
    shape: Shape
    name: str
    state: State
    was: Definition
    """What it is made from now."""
    definition: Definition
    live: Content
    labels: dict[str, str | None] = field(default_factory=dict)
    annotations: dict[str, str | None] = field(default_factory=dict)
    pods: dict[str, int] = field(default_factory=dict)
    """Vertices whose scale is pinned."""
    lifecycle: Json = field(default_factory=dict)
    """What overrides the definition's."""
    replicas: Json = field(default_factory=dict)
    why: str = "it was changed by someone else"
    deletion: Delete | None = None

    @property
    def title(self) -> str:
        return f"{self.shape.child.kind} {self.name}"

    def label(self, key: str) -> str | None:
        return self.labels.get(key, self.live.metadata.labels.get(key))

    def annotation(self, key: str) -> str:
        return self.annotations.get(key, self.live.metadata.annotations.get(key)) or ""

    @property
    def failed(self) -> bool:
        return self.label(labels.RESULT) == TrialResult.FAILED

    @property
    def earlier_pods(self) -> dict[str, int]:
        try:
            return msgspec.json.decode(self.annotation(EARLIER_PODS), type=dict[str, Count])
        except (msgspec.DecodeError, RecursionError):
            return {}

    def note_earlier_pods(self, pods: dict[str, int]) -> None:
        self.annotations[EARLIER_PODS] = msgspec.json.encode(pods, order="sorted").decode() if pods else None

    def stop_pods(self) -> None:
        self.pods = dict.fromkeys(self.shape.vertices(self.definition.spec, self.name), 0)

    def retire(self, reason: Retirement, now: float, why: str) -> None:
        self.state, self.why = State.RECYCLABLE, why
        self.labels[labels.STATE_REASON] = reason.value
        self.annotations[labels.RECYCLABLE_SINCE] = timestamp(now)

    def give_way(self, now: float) -> None:
        reason = Retirement.REPLACED_FAILED if self.failed else Retirement.REPLACED
        self.retire(reason, now, "a newer trial replaces it")

    def delete(self, why: str, event: tuple[str, str] | None = None) -> None:
        resource = self.shape.child
        self.deletion = Delete(
            resource=resource, target=self.live, noun=resource.kind, event=event, why=why, blocking=False
        )

    def wanted(self, rollout: str) -> mirror.Wanted:
        new = self.definition
        spec = self.shape.pinned(new.spec, self.name, self.pods)
        if self.lifecycle:
            spec["lifecycle"] = spec.get("lifecycle", {}) | self.lifecycle
        replicas = None
        if self.shape is MONO_VERTEX:
            asked, is_new = spec.pop("replicas", None), not self.live.uid
            edited = asked is not None and (is_new or asked != self.was.spec.get("replicas"))
            replicas = {"replicas": asked} if edited else self.replicas
        ours = {labels.PARENT: rollout, labels.STATE: self.state.value}
        return mirror.Wanted(
            self.shape.child,
            self.name,
            {"spec": spec},
            dict.fromkeys(self.was.labels) | new.labels | self.labels | ours,
            dict.fromkeys(self.was.annotations)
            | new.annotations
            | self.annotations
            | {definition.ANNOTATION: new.encode()},
            replicas,
        )

    def change(self, rollout: str) -> Change | None:
        return self.deletion or mirror.update(self.wanted(rollout), self.live, self.why, blocking=False)
