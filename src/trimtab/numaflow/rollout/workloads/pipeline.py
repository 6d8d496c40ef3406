"""A Pipeline: vertices with buffers between them, whose messages must survive each change."""

from collections.abc import Iterator

from msgspec.structs import replace

from trimtab.model import Json, Pod, as_datetime, clean
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.annotations import REQUIRES_DRAIN
from trimtab.numaflow.api import crds, inner, others
from trimtab.numaflow.api.others import Content, status_of
from trimtab.numaflow.labels import Retirement, State, state_of
from trimtab.numaflow.risk import Risk, Rules
from trimtab.numaflow.rollout import health
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.numaflow.rollout.context import RolloutContext, age_rank
from trimtab.numaflow.rollout.strategies import assessment, pause_and_drain, records, retiring
from trimtab.numaflow.rollout.workload import NOT_IN_PLACE, HealthReasons, Workload
from trimtab.planning import Cause, Reason
from trimtab.planning.status import read


class Pipeline(Workload[RolloutContext]):
    rollout, status_type, field = crds.PIPELINE_ROLLOUT, crds.PipelineRolloutStatus, "pipeline"
    child, spec_type = others.PIPELINE, inner.PipelineSpec
    placeholder, title = "pipeline", "Pipeline"
    pods, pod_label, component = others.VERTEX_POD, labels.PIPELINE_NAME, "vertex"
    parts = (others.VERTEX,)
    reads = (*others.ANALYSIS_TEMPLATES, crds.ISB_ROLLOUT, crds.CONTROLLER_ROLLOUT, others.ISB_SERVICE)
    health_reasons = HealthReasons(
        Reason.PIPELINE_UNKNOWN, Reason.PIPELINE_FAILED, Reason.PIPELINE_PENDING, Reason.PIPELINE_DELETING
    )
    assess = staticmethod(assessment.by_schedule)
    drain = staticmethod(pause_and_drain.drain)
    recycle = staticmethod(retiring.recycle)

    def vertices(self, spec: Json, name: str) -> dict[str, Json]:
        return {each["name"]: each for each in spec.get("vertices", ())}

    def vertex_of(self, pod: Pod) -> str:
        return pod.metadata.labels.get(labels.VERTEX_NAME, "")

    def sources(self, spec: Json) -> list[Json]:
        return [each for each in super().sources(spec) if "source" in each]

    def connect(self, spec: Json, child_labels: dict[str, str], isb_rollout: str, isb: str) -> None:
        spec[inner.ISB_FIELD] = isb
        child_labels |= {labels.ISB_ROLLOUT: isb_rollout, labels.ISB_CHILD: isb}

    def risk(self, old: Definition, new: Definition, rules: Rules) -> Risk:
        return max(super().risk(old, new, rules), Risk.NONE if old.buffers <= new.buffers else Risk.DATA_LOSS)

    def prepare(self, ctx: RolloutContext) -> None:
        for child in ctx.children:
            if state_of(child.live) not in labels.RETIRED_STATES and self._is_ingesting(ctx, child):
                child.write(REQUIRES_DRAIN, True)
        if ctx.spec:
            ctx.isb = _choose_isb(ctx, ctx.spec.template.isb_rollout)
            ctx.spec = ctx.spec if ctx.isb else None

    def unready_parts(self, ctx: RolloutContext, child: Child) -> Iterator[Cause]:
        live = {each.name.removeprefix(f"{child.name}-"): each for each in _live_vertices(ctx, child)}
        for name in child.vertices:
            title = f"Vertex {name} of {child.title}"
            yield from health.of_vertex(title, live.get(name), child.pods.get(name, 0))

    def recreate(self, ctx: RolloutContext, promoted: Child) -> bool:
        promoted.retire(Retirement.RECREATED, ctx.now, NOT_IN_PLACE)
        return True

    def pause_or_resume(self, ctx: RolloutContext, promoted: Child, waits_to_drain: bool) -> None:
        if promoted.state is State.PROMOTED:
            pause_and_drain.pause_while_needed(ctx, promoted, waits_to_drain)
        speed = pause_and_drain.resume_speed(ctx, promoted)
        if speed and labels.RESUME_STRATEGY not in promoted.definition.annotations:
            promoted.annotations[labels.RESUME_STRATEGY] = speed
        pause = pause_and_drain.report_pause(ctx, promoted, Reason.PIPELINE_PAUSING, Reason.PIPELINE_PAUSED)
        times = read(ctx.subject, crds.PipelineRolloutStatus).pause_status
        if pause.holds != ctx.stored.holds(pause.type):
            times = pausing.with_transition(times, bool(pause.holds), ctx.now)
        if pause.reason is Reason.PIPELINE_PAUSED and ctx.stored.reason_of(pause.type) != pause.reason:
            times = replace(times, last_pause_phase_change_time=as_datetime(ctx.now))
        ctx.set_status(pause_status=times)

    def supports_trial(self, definition: Definition) -> bool:
        return all(each.manifest.get("kind") != others.HPA.kind for each in definition.riders)

    def describe_trial(self, trial: Child, progress: Json, earlier_pods: dict[str, int]) -> None:
        record, vertices = progress[self.trial_key], trial.vertices
        record["interStepBufferServiceName"] = trial.definition.isb
        record["originalScaleMinMax"] = [
            {"vertexName": name} | ({"scaleDefinition": bounds} if bounds else {})
            for name, bounds in zip(vertices, map(records.bounds_of, vertices.values()), strict=True)
        ]
        record["originalScaleDefinitions"] = [records.as_text(v.get("scale")) for v in vertices.values()]
        if earlier_pods:
            progress["historicalPodCount"] = earlier_pods

    def _is_ingesting(self, ctx: RolloutContext, child: Child) -> bool:
        """Whether messages may be entering its buffers. One that Numaflow rejected has never run."""
        has_run = status_of(child.live).phase not in ("", "Failed") or bool(_live_vertices(ctx, child))
        return has_run and not pausing.is_paused(child.live.spec) and self.can_ingest(child.applied.spec)


def _live_vertices(ctx: RolloutContext, child: Child) -> list[Content]:
    return [each for each in ctx.observed.related(others.VERTEX) if each.is_owned_by(child.live)]


def _choose_isb(ctx: RolloutContext, rollout_name: str) -> str:
    """That ISBServiceRollout's trial, else its promoted child. If neither works, this reports why."""
    rollouts = ctx.observed.secondary_objects(crds.ISB_ROLLOUT)
    if (rollout := next((each for each in rollouts if each.name == rollout_name), None)) is None:
        summary = f"There is no ISBServiceRollout {clean(rollout_name, 100)} in this namespace."
        field = f"spec.pipeline.spec.{inner.ISB_FIELD}"
        ctx.fault = Cause(Reason.ISB_SERVICE_MISSING, summary, f"Create it, or correct {field}.", field=field)
        return ""
    in_use = {each.applied.isb for each in ctx.children if each.state in (State.PROMOTED, State.TRIAL)}
    services = ctx.observed.secondary_objects(others.ISB_SERVICE)
    services = [each for each in services if each.is_owned_by(rollout) and not each.terminating]
    next_number = read(rollout, crds.ParentStatus).name_count or 0
    for state in (State.TRIAL, State.PROMOTED):
        alike = (each for each in services if state_of(each) is state)
        newest = max(alike, key=lambda each: age_rank(each, next_number), default=None)
        if newest and (newest.name in in_use or _is_usable(newest)):
            return newest.name
    summary = f"ISBServiceRollout {rollout.name} has no working InterStepBufferService yet."
    ctx.pending = Cause(Reason.WAITING_FOR_ISB_SERVICE, summary, "If that lasts, its own status says why.")
    return ""


def _is_usable(isb: Content) -> bool:
    status = status_of(isb)
    return status.phase == "Running" and all(each.status == "True" for each in status.conditions)
