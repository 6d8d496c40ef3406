"""An InterStepBufferService, which holds the buffers of Pipelines and is judged by how those do on it."""

from collections.abc import Iterator
from dataclasses import replace

from trimtab.model import Json, some
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.annotations import REQUIRES_DRAIN, UNUSED_SINCE
from trimtab.numaflow.api import crds, inner, others
from trimtab.numaflow.labels import State, TrialResult, state_of
from trimtab.numaflow.risk import Risk, Strategy
from trimtab.numaflow.rollout import riders
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.strategies import assessment, retiring
from trimtab.numaflow.rollout.workload import NOT_IN_PLACE, Assessment, HealthReasons, Workload
from trimtab.planning import Cause, Dependent, Reason

CLEAN_UP_SECONDS = 15
"""Numaflow removes a deleted Pipeline's buffers with a Job, which needs the ISB service."""


class ISBService(Workload[RolloutContext]):
    rollout, status_type, field = crds.ISB_ROLLOUT, crds.ISBServiceRolloutStatus, "interStepBufferService"
    child, spec_type = others.ISB_SERVICE, inner.ISBServiceSpec
    placeholder, title = "isbsvc", "ISBService"
    pods, pod_label, component = others.ISB_POD, labels.ISB_NAME, "isbsvc"
    parts = (others.STATEFUL_SET,)
    reads = (crds.PIPELINE_ROLLOUT, others.PIPELINE)
    health_reasons = HealthReasons(
        Reason.ISB_SVC_UNKNOWN, Reason.ISB_SVC_FAILED, Reason.ISB_SVC_PENDING, Reason.ISB_SVC_DELETING
    )
    shares_pods = failure_is_final = False

    def own_riders(self, child: Child) -> Iterator[Dependent]:
        selector = {labels.COMPONENT: self.component, labels.ISB_NAME: child.name}
        content = {"spec": {"maxUnavailable": 1, "selector": {"matchLabels": selector}}}
        yield Dependent(replace(others.PDB, role=riders.ROLE), child.name, content, "", reverts_edits=True)

    def unready_parts(self, ctx: RolloutContext, child: Child) -> Iterator[Cause]:
        sets = [each for each in ctx.observed.related(others.STATEFUL_SET) if each.is_owned_by(child.live)]
        external = "external" in child.definition.spec.get("redis", {})
        if not external and not (sets and all(map(others.has_rolled, sets))):
            yield Cause(Reason.PROGRESSING, f"The StatefulSet of {child.title} has not rolled out.")

    def drain(self, ctx: RolloutContext, promoted: Child, wanted: Definition, risk: Risk) -> bool:
        # No request pauses trials or retired Pipelines. A recreation spares them: the old service stays.
        held = [
            each.name
            for each, rollout in pausing.pipelines(ctx, isb=[promoted.name], in_service=False)
            if REQUIRES_DRAIN.read(each) and not pausing.is_safe_to_change(each, rollout)
        ]
        if risk is Risk.RECREATE or not held:
            return pausing.request(ctx, pausing.pipelines(ctx, isb=[promoted.name]))
        summary = f"The change waits, since Pipeline {some(held)} is not in service and may hold messages."
        ctx.pending = Cause(Reason.DRAIN_INCOMPLETE, summary, "Its PipelineRollout says what keeps it.")
        ctx.upgrade = Strategy.PAUSE_AND_DRAIN
        pausing.report_request(ctx, False)
        return False

    def recreate(self, ctx: RolloutContext, promoted: Child) -> bool:
        if ctx.spec:  # The next pass retires the old one, which stays while it is used.
            ctx.create_child(ctx.spec, State.PROMOTED, NOT_IN_PLACE)
        return True

    def pause_or_resume(self, ctx: RolloutContext, promoted: Child, waits_to_drain: bool) -> None:
        if waits_to_drain:
            return
        if promoted.definition != promoted.applied or ctx.new_child:
            pausing.hold_request(ctx, Cause(Reason.UPDATING, f"{promoted.title} is updated."))
        else:
            pausing.hold_request(ctx, ctx.health.cause if ctx.health else None)

    def recycle(self, ctx: RolloutContext, retired: list[Child]) -> None:
        for isb in retired:
            if _users(ctx, isb):
                isb.write(UNUSED_SINCE, None)
            elif retiring.has_lasted(ctx, isb, UNUSED_SINCE, CLEAN_UP_SECONDS):
                isb.delete("it is retired, and no Pipeline uses it")

    def assess(self, ctx: RolloutContext, trial: Child, promoted: Child, record: Json) -> Assessment:
        """It passes once every pipeline is promoted on it."""
        schedule, start = assessment.schedule_of(ctx, trial, record)
        unhealthy, crash_loop = assessment.examine(ctx, trial, record)
        users = _users(ctx, trial)
        tried = {each.name: each.metadata.labels for each in users if state_of(each) is State.TRIAL}
        if failed := sorted(name for name in tried if tried[name].get(labels.RESULT) == TrialResult.FAILED):
            summary = f"Pipeline {some(failed)} failed its trial on {trial.title}."
            cause = Cause(Reason.PIPELINE_TRIAL_FAILED, summary, "Its PipelineRollout says why.")
            return Assessment(False, cause)
        if unhealthy:
            deadline = max(start + schedule.end, trial.live.created_at + ctx.config.schedules["pipeline"].end)
            if crash_loop or (not users and ctx.due_or_wake(deadline)):
                return Assessment(False, replace(unhealthy, transient=False))
            return Assessment(None, unhealthy)
        older = [each.name for each in ctx.children if each is not trial]
        if behind := some([each.name for each, _ in pausing.pipelines(ctx, isb=older)]):
            summary = f"{trial.title} waits for a successor of Pipeline {behind} to pass its trial on it."
            return Assessment(None, Cause(Reason.ASSESSING, summary))
        return Assessment(True)


def _users(ctx: RolloutContext, isb: Child) -> list[others.Content]:
    pipelines = ctx.observed.secondary_objects(others.PIPELINE)
    return [each for each in pipelines if (each.spec or {}).get(inner.ISB_FIELD) == isb.name]
