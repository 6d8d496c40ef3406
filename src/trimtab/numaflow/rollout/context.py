"""What the steps of one pass over a rollout share: who is who, and what has been decided so far."""

from dataclasses import dataclass, field
from functools import cached_property

from trimtab.model.core import Custom
from trimtab.model.meta import Json, Meta, Resource, View
from trimtab.model.pod import Pod
from trimtab.numaflow import labels
from trimtab.numaflow.api import progress
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.api.specs import PipelineStrategy
from trimtab.numaflow.config import Config
from trimtab.numaflow.labels import State
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.definition import Definition, Order
from trimtab.numaflow.rollout.shapes import Shape
from trimtab.numaflow.settings import Settings
from trimtab.numaflow.status import Standing
from trimtab.planning.context import Context
from trimtab.planning.plan import Change

NAMES = 1000


@dataclass(kw_only=True)
class RolloutContext(Context):
    shape: Shape
    settings: Settings
    config: Config
    strategy: PipelineStrategy
    order: Order | None = None
    """None while the spec cannot be applied. What runs is still looked after."""
    isb: str = ""
    """The InterStepBufferService that a Pipeline should be on."""
    children: list[Child] = field(default_factory=list)
    """Oldest first, without those that are being deleted."""
    newborn: Child | None = None
    standing: Standing = field(default_factory=Standing)
    side_changes: list[Change] = field(default_factory=list)
    missing_apis: list[Resource[View]] = field(default_factory=list)

    @property
    def subject(self) -> Custom:
        return self.observed.subject

    @property
    def now(self) -> float:
        return self.observed.now

    @cached_property
    def stored(self) -> Json:
        return progress.legible(self.subject.stored_status())

    def newest(self, state: State) -> Child | None:
        return next((each for each in reversed(self.children) if each.state is state), None)

    def wanted_as(self, name: str) -> Definition | None:
        return self.order.render(name, self.isb) if self.order else None

    def pods_of(self, child: Child) -> list[Pod]:
        """With those that are Terminating."""
        pods = self.observed.related(self.shape.pods)
        return [pod for pod in pods if pod.metadata.labels[self.shape.pod_label] == child.name]

    @cached_property
    def next_number(self) -> int:
        """The stored count may lag, but a name that is in use is never given again."""
        suffixes = (each.name.rpartition("-")[2] for each in self.observed.owned(self.shape.child))
        taken = {int(suffix) for suffix in suffixes if suffix.isascii() and suffix.isdecimal()}
        first: int = self.stored.get("nameCount", max(taken, default=-1) + 1)
        return next((n % NAMES for n in range(first, first + NAMES) if n % NAMES not in taken), first)

    def conceive(self, order: Order, state: State, why: str) -> Child:
        name = f"{self.subject.name}-{self.next_number}"
        made, unborn = order.render(name, self.isb), Content(Meta(name))
        self.newborn = Child(
            shape=self.shape, name=name, state=state, was=made, definition=made, live=unborn, why=why
        )
        return self.newborn


def state_of(child: View) -> State | None:
    text = child.metadata.labels.get(labels.STATE)
    return (
        State.TRIAL if text == labels.LEGACY_TRIAL else next((each for each in State if each == text), None)
    )


def age_rank(child: View, next_number: int) -> tuple[bool, float, int]:
    """Sorts the newest last. Timestamps have whole seconds, so numbers break ties, and they wrap."""
    suffix = child.name.rpartition("-")[2]
    number = int(suffix) if suffix.isascii() and suffix.isdecimal() else 0
    return state_of(child) is not None, child.created_at, (number - next_number) % NAMES
