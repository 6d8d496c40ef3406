"""Everything that a planner may know, and how a kind tells the engine what to watch for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from trimtab.model.asks import Answers
from trimtab.model.conditions import Cause
from trimtab.model.core import Custom, Node
from trimtab.model.meta import Resource, V, View
from trimtab.model.plan import STATUS_TOPIC, Plan

PAUSED = "trimtab/paused"
PAUSE = Cause("Paused", f"The annotation {PAUSED} stops all action.", "Remove the annotation.")


@dataclass(frozen=True, slots=True)
class Setback:
    """A topic that keeps failing, and when it may be tried again."""

    cause: Cause
    count: int
    at: float
    retry_at: float
    fingerprint: str = ""
    event: str = ""
    """The failed write's event reason, such as `FailedToCreateWorkerPod`. Empty for a strike."""
    expires_at: float | None = None
    """When a strike is forgotten. A failed write is remembered until it succeeds or is not wanted."""


@dataclass(frozen=True, slots=True)
class Observed:
    subject: Custom
    now: float
    seed: int = 0
    children: Mapping[Resource[View], Sequence[View]] = field(default_factory=dict)
    """What names the subject as its parent. Some of it may belong to a namesake: see `owned`."""
    nodes: Mapping[str, Node] | None = None
    """`None` when we may not read Nodes."""
    unavailable: Mapping[Resource[View], str] = field(default_factory=dict)
    """Optional APIs that the cluster lacks or denies us, each with the API server's answer."""
    setbacks: Mapping[str, Setback] = field(default_factory=dict)
    answers: Answers = field(default_factory=dict)
    surroundings: Mapping[Resource[View], Sequence[View]] = field(default_factory=dict)

    def around(self, resource: Resource[V]) -> Sequence[V]:
        return cast("Sequence[V]", self.surroundings.get(resource, ()))

    def related(self, resource: Resource[V]) -> Sequence[V]:
        return cast("Sequence[V]", self.children.get(resource, ()))

    def owned(self, resource: Resource[V]) -> list[V]:
        return [child for child in self.related(resource) if child.is_owned_by(self.subject)]

    def setback(self, topic: str, fingerprint: str = "") -> Setback | None:
        """The topic's setback, unless it was about something that has changed since."""
        setback = self.setbacks.get(topic)
        return setback if setback and setback.fingerprint == fingerprint else None

    @property
    def failed_writes(self) -> list[Setback]:
        return [each for topic, each in sorted(self.setbacks.items()) if each.event and topic != STATUS_TOPIC]

    @property
    def paused(self) -> bool:
        """Deletion overrides a pause, or our finalizers might never end."""
        wish = self.subject.metadata.annotations.get(PAUSED, "false")
        return wish.lower() != "false" and not self.subject.terminating


@dataclass(frozen=True, slots=True)
class Watch:
    """A type of child. Only objects that carry `label` are fetched and kept."""

    resource: Resource[View]
    label: str
    label_names_parent: bool = False
    """The label's value is the parent's name. Otherwise the controller reference gives it."""
    optional: bool = False
    """The cluster may lack this API, or deny it to us."""
    remedy: str = ""
    """How to install an API that users are expected to have. We then keep looking for it."""


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Objects that a kind reads though they are not its children: those in the subject's namespace."""

    watch: Watch
    home: str = ""
    """Those in this one namespace instead, whatever the subject's."""


@dataclass(frozen=True, slots=True)
class Delegates:
    """The objects that do a kind's work for it: those that it owns, and those that it names."""

    resource: Resource[View]
    watches: Sequence[Watch]
    """Their children, which the kind sees beside its own. Each label's value is a delegate's name."""
    named_by: Callable[[Custom], Iterable[str]] = lambda _: ()
    matters: Callable[[View], bool] = lambda _: True
    """Which of those children the kind needs to see."""
    remedy: str = ""
    """Set if another project serves their API: how to install that."""


class Gauge(NamedTuple):
    """A sample about one object. The engine adds the labels that name it."""

    name: str
    help: str
    labels: dict[str, str]
    value: float = 1


@dataclass(frozen=True, slots=True)
class Kind:
    """One of our custom resources. Adding a kind to the operator means making one of these."""

    resource: Resource[Custom]
    watches: Sequence[Watch]
    plan: Callable[[Observed], Plan]
    delegates: Delegates | None = None
    optional: bool = False
    """The other kinds run without this one's CRD, and it starts when that appears."""
    remedy: str = ""
    """How to install its CRD, if plain `trimtab crds` does not print that."""
    surroundings: Sequence[Surroundings] = ()
    places_pods: bool = True
    """Otherwise it has no use for Nodes and quotas, and they are not watched."""
    gauges: Callable[[Custom], Iterable[Gauge]] = lambda _: ()
