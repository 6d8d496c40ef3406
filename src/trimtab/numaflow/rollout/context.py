"""What the steps of one pass over a rollout share: its children, and what has been decided so far."""

from dataclasses import dataclass, field
from functools import cached_property

from trimtab.model import Json, Meta, Pod, View
from trimtab.numaflow.annotations import EARLIER_PODS
from trimtab.numaflow.api.crds import ParentStatus, legible
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.api.specs import PipelineStrategy
from trimtab.numaflow.config import Config, Settings
from trimtab.numaflow.labels import State, state_of
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.numaflow.rollout.spec import RolloutSpec
from trimtab.numaflow.rollout.workload import Workload
from trimtab.numaflow.status import NumaflowContext
from trimtab.planning.plan import Change

NAMES = 1000
"""The number in a child's name wraps around at this."""


@dataclass(kw_only=True)
class RolloutContext(NumaflowContext[ParentStatus]):
    workload: Workload["RolloutContext"]
    settings: Settings
    config: Config
    strategy: PipelineStrategy
    spec: RolloutSpec | None = None
    """None while the spec cannot be applied. What runs is still looked after."""
    isb: str = ""
    """The InterStepBufferService that a Pipeline should be on."""
    children: list[Child] = field(default_factory=list)
    """Oldest first, without those that are being deleted."""
    new_child: Child | None = None
    other_changes: list[Change] = field(default_factory=list)

    @cached_property
    def progress(self) -> Json:
        """The stored `progressiveStatus`."""
        return legible(self.stored.progressive_status)

    @cached_property
    def next_number(self) -> int:
        """The number for the next child. The stored count may lag, so names that are in use are skipped."""
        taken = {n for each in self.observed.owned(self.workload.child) if (n := _number(each)) is not None}
        first = max(taken, default=-1) + 1 if self.stored.name_count is None else self.stored.name_count
        return next((n % NAMES for n in range(first, first + NAMES) if n % NAMES not in taken), first)

    def newest(self, state: State) -> Child | None:
        return next((each for each in reversed(self.children) if each.state is state), None)

    def wanted_as(self, name: str) -> Definition | None:
        """The definition that the spec gives the child of this name."""
        return self.spec.render(name, self.isb) if self.spec else None

    def pods_of(self, child: Child) -> list[Pod]:
        """The child's pods, with those that are Terminating."""
        pods = self.observed.related(self.workload.pods)
        return [pod for pod in pods if pod.metadata.labels[self.workload.pod_label] == child.name]

    def earlier_pods(self, child: Child) -> dict[str, int]:
        """The numbers of pods before this child's trial, from its annotation or Numaplane's status."""
        if noted := child.read(EARLIER_PODS):
            return noted
        values = self.progress.get(self.workload.promoted_key, {}).get("scaleValues", {})
        historical: dict[str, int] = self.progress.get("historicalPodCount", {})
        return historical | {name: each.get("initial", 0) for name, each in values.items()}

    def as_child(self, live: Content, state: State, definition: Definition) -> Child:
        workload = self.workload
        return Child(workload.child, workload.vertices, live.name, state, live, definition, definition)

    def create_child(self, spec: RolloutSpec, state: State, why: str) -> Child:
        name = f"{self.subject.name}-{self.next_number}"
        self.new_child = self.as_child(Content(Meta(name)), state, spec.render(name, self.isb))
        self.new_child.why = why
        return self.new_child


def age_rank(child: View, next_number: int) -> tuple[bool, float, int]:
    """A key that sorts the newest child last. Timestamps have whole seconds, so numbers break ties."""
    return state_of(child) is not None, child.created_at, ((_number(child) or 0) - next_number) % NAMES


def _number(child: View) -> int | None:
    suffix = child.name.rpartition("-")[2]
    return int(suffix) if suffix.isascii() and suffix.isdecimal() else None
