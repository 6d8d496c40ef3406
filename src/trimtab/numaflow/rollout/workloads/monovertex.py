"""A MonoVertex: one vertex and no buffers, so nothing is ever drained."""

from collections.abc import Iterable

from trimtab.model import Json
from trimtab.numaflow import labels
from trimtab.numaflow.annotations import EARLIER_PODS
from trimtab.numaflow.api import crds, inner, others
from trimtab.numaflow.rollout import health
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.strategies import assessment, pause_and_drain, records
from trimtab.numaflow.rollout.workload import HealthReasons, Workload
from trimtab.planning import Cause, Reason


class MonoVertex(Workload[RolloutContext]):
    rollout, status_type, field = crds.MONO_VERTEX_ROLLOUT, crds.MonoVertexRolloutStatus, "monoVertex"
    child, spec_type = others.MONO_VERTEX, inner.MonoVertexSpec
    placeholder, title = "monovertex", "MonoVertex"
    pods, pod_label, component = others.MONO_VERTEX_POD, labels.MONO_VERTEX_NAME, "mono-vertex"
    reads = others.ANALYSIS_TEMPLATES
    health_reasons = HealthReasons(
        Reason.MONO_VERTEX_UNKNOWN,
        Reason.MONO_VERTEX_FAILED,
        Reason.MONO_VERTEX_PENDING,
        Reason.MONO_VERTEX_DELETING,
        unreported=Reason.MONO_VERTEX_UNKOWN,
    )
    deletes_children_first = False
    assess = staticmethod(assessment.by_schedule)

    def vertices(self, spec: Json, name: str) -> dict[str, Json]:
        return {name: spec}

    def take_replicas(self, child: Child, spec: Json) -> Json:
        wanted, is_new = spec.pop("replicas", None), not child.live.uid
        edited = wanted is not None and (is_new or wanted != child.applied.spec.get("replicas"))
        return {"replicas": wanted} if edited else child.replicas

    def unready_parts(self, ctx: RolloutContext, child: Child) -> Iterable[Cause]:
        return health.of_vertex(child.title, child.live, child.pods.get(child.name, 0))

    def pause_or_resume(self, ctx: RolloutContext, promoted: Child, waits_to_drain: bool) -> None:
        if pause_and_drain.resume_speed(ctx, promoted) == "slow":
            promoted.replicas = {"replicas": promoted.definition.spec.get("replicas")}
        pause_and_drain.report_pause(ctx, promoted, Reason.MONO_VERTEX_PAUSING, Reason.MONO_VERTEX_PAUSED)

    def recycle(self, ctx: RolloutContext, retired: list[Child]) -> None:
        for child in retired:
            child.delete("it is retired")

    def report(self, ctx: RolloutContext, promoted: Child) -> None:
        selector = f"{labels.COMPONENT}={self.component},{self.pod_label}={promoted.name}"
        ctx.set_status(promoted_pod_selector=selector)

    def pods_by_vertex(self, child: Child, pods: dict[str, int]) -> dict[str, int]:
        return {child.name: next(iter(pods.values()), 0)}  # Each child's one vertex has that child's name.

    def describe_trial(self, trial: Child, progress: Json, earlier_pods: dict[str, int]) -> None:
        record = progress[self.trial_key]
        record["originalScaleMinMax"] = records.as_text(records.bounds_of(trial.definition.spec))
        record["originalScaleDefinition"] = records.as_text(trial.definition.spec.get("scale"))

    def restore_replicas(self, child: Child) -> None:
        if earlier := child.read(EARLIER_PODS).get(child.name):
            # Its autoscaler has seen only half the load. Without one, nothing would apply the spec's count.
            spec = child.definition.spec
            fixed = spec.get("replicas") if spec.get("scale", {}).get("disabled") else None
            child.replicas = {"replicas": earlier if fixed is None else fixed}
            child.why = "it gets its full scale"
