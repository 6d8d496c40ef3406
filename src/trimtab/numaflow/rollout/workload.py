"""The protocol behind which MonoVertex, Pipeline and InterStepBufferService share one planner.

Whatever holds for only some of them is a member of `Workload`, and is filled in under `workloads/`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Generic, NamedTuple, TypeVar

from trimtab.model import Custom, Json, Pod, Resource, View
from trimtab.numaflow import labels
from trimtab.numaflow.api.crds import ParentStatus
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.pausing import is_paused
from trimtab.numaflow.risk import Risk, Rules, risk_of
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.planning import Cause, Dependent, Reason

NOT_IN_PLACE = "the change cannot be made in place"

Ctx = TypeVar("Ctx")
"""Always `RolloutContext`. That holds its workload, so it cannot be imported here."""


class HealthReasons(NamedTuple):
    """The reasons that Numaplane gives in ChildResourcesHealthy."""

    unknown: Reason
    failed: Reason
    pending: Reason
    deleting: Reason
    unreported: Reason | None = None
    """Where it differs from `unknown`."""


class Assessment(NamedTuple):
    passed: bool | None
    """None while the trial goes on."""
    cause: Cause | None = None
    """Why it has failed, or what it waits for."""


class Workload(ABC, Generic[Ctx]):
    rollout: Resource[Custom]
    status_type: type[ParentStatus]
    field: str
    """Where the rollout's spec has the child."""
    child: Resource[Content]
    spec_type: type
    placeholder: str
    """Its name in placeholders and analysis arguments."""
    title: str
    """Its name in status fields and conditions."""
    pods: Resource[Pod]
    pod_label: str
    component: str
    parts: Sequence[Resource[View]] = ()
    """What Numaflow makes for a child, beside pods, that shows its health."""
    reads: Sequence[Resource[View]]
    """The other objects in the namespace that a pass needs."""
    health_reasons: HealthReasons
    shares_pods = True
    """Whether a trial takes pods from the promoted child."""
    failure_is_final = True
    """Otherwise a failed trial is assessed again at each pass."""
    deletes_children_first = True
    """Whether a deleted rollout waits for its children to go."""

    @property
    def config_key(self) -> str:
        return self.child.kind.lower()

    @property
    def trial_key(self) -> str:
        """Where `progressiveStatus` has the trial's record."""
        return f"upgrading{self.title}Status"

    @property
    def promoted_key(self) -> str:
        return f"promoted{self.title}Status"

    def does_the_work(self, part: View) -> bool:
        """False for the pods of daemons and Jobs, which carry the child's name too."""
        return part.metadata.labels.get(labels.COMPONENT) == self.component

    # What a spec means.

    def vertices(self, spec: Json, name: str) -> dict[str, Json]:
        """The parts of the spec of the child `name` that each have a `scale`."""
        return {}

    def vertex_of(self, pod: Pod) -> str:
        return pod.metadata.labels.get(self.pod_label, "")

    def sources(self, spec: Json) -> list[Json]:
        """The vertices that read messages from outside."""
        return list(self.vertices(spec, "").values())

    def can_ingest(self, spec: Json) -> bool:
        sources = self.sources(spec)
        return not is_paused(spec) and not (sources and all(map(is_switched_off, sources)))

    def pinned(self, spec: Json, name: str, pods: Mapping[str, int]) -> Json:
        """A copy of the spec in which these vertices have exactly so many pods."""
        spec = deepcopy(spec)
        for vertex_name, vertex in self.vertices(spec, name).items():
            if (count := pods.get(vertex_name)) is not None:
                vertex["scale"] = vertex.get("scale", {}) | {"min": count, "max": count, "disabled": False}
        return spec

    def connect(self, spec: Json, child_labels: dict[str, str], isb_rollout: str, isb: str) -> None:
        """Puts a child that is being rendered on its InterStepBufferService, if it needs one."""

    def take_replicas(self, child: Child, spec: Json) -> Json | None:
        """Takes `replicas` out of the spec if an autoscaler owns it. Returns `Dependent.replicas`."""
        return None

    def own_riders(self, child: Child) -> Iterable[Dependent]:
        """The objects that every child gets, beside the user's riders."""
        return ()

    def risk(self, old: Definition, new: Definition, rules: Rules) -> Risk:
        """How risky it is to change a child from one definition to the other."""
        if old.isb != new.isb:  # Whatever the rules say, a child cannot move.
            return Risk.RECREATE
        before = {repr(each.identity): each.manifest for each in old.riders}
        tried = (each for each in new.riders if each.progressive)
        edited = any(before.get(repr(each.identity), each.manifest) != each.manifest for each in tried)
        return max(
            risk_of(old.spec, new.spec, rules),
            Risk.DATA_LOSS if old.instance != new.instance else Risk.NONE,
            Risk.PROGRESSIVE if edited else Risk.NONE,
        )

    # The steps of a pass, in their order.

    def prepare(self, ctx: Ctx) -> None:
        """Runs once the children are loaded. It may set `ctx.spec` to None, so that no change is begun."""

    @abstractmethod
    def unready_parts(self, ctx: Ctx, child: Child) -> Iterable[Cause]:
        """What is not ready yet in a child that Numaflow calls healthy."""

    def drain(self, ctx: Ctx, promoted: Child, wanted: Definition, risk: Risk) -> bool:
        """Has the buffers emptied that this change endangers. True once it can be made."""
        return True

    def recreate(self, ctx: Ctx, promoted: Child) -> bool:
        """Begins to replace the child for a change whose risk is RECREATE. False to make it in place."""
        return False

    @abstractmethod
    def pause_or_resume(self, ctx: Ctx, promoted: Child, waits_to_drain: bool) -> None:
        """Begins, keeps or ends a pause, and reports it."""

    @abstractmethod
    def recycle(self, ctx: Ctx, retired: list[Child]) -> None:
        """Deletes the retired children, each when that is safe."""

    def report(self, ctx: Ctx, promoted: Child) -> None:
        """Sets the status fields about the promoted child that only this workload has."""

    # Trials.

    def supports_trial(self, definition: Definition) -> bool:
        return True

    def pods_by_vertex(self, child: Child, pods: dict[str, int]) -> dict[str, int]:
        """Translates another child's numbers of pods to this child's vertices."""
        return {name: pods.get(name, 0) for name in child.vertices}

    @abstractmethod
    def assess(self, ctx: Ctx, trial: Child, promoted: Child, record: Json) -> Assessment:
        """Decides whether the trial has passed, and updates its record."""

    def describe_trial(self, trial: Child, progress: Json, earlier_pods: dict[str, int]) -> None:
        """Adds this workload's own fields to `progressiveStatus`, which already has the trial's record."""

    def restore_replicas(self, child: Child) -> None:
        """Gives a child its pods back after a trial, if lifting the pinned scale does not do that."""


def is_switched_off(vertex: Json) -> bool:
    return bool(vertex.get("scale", {}).get("max") == 0)
