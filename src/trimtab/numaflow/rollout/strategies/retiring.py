"""Drains and deletes retired Pipelines. One goes only when it is drained, or its data may be lost."""

import math

from trimtab.model import seconds, some
from trimtab.numaflow import annotations, labels, pausing
from trimtab.numaflow.annotations import DRAINING_AS, DRAINS_COMPLETED, DRAINS_STARTED, FAILING_SINCE
from trimtab.numaflow.api.others import is_reconciled, status_of
from trimtab.numaflow.labels import Retirement, State, state_of
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.status import DRAINED
from trimtab.planning import Annotation, Cause, Condition, Reason


def recycle(ctx: RolloutContext, retired: list[Child]) -> None:
    for pipeline in retired:
        _recycle(ctx, pipeline)
    ctx.conditions.append(_condition([each for each in retired if not each.deletion]))


def has_lasted(ctx: RolloutContext, child: Child, start: Annotation[float | None], duration: float) -> bool:
    """True once this long has passed since the time in the annotation, which is set to now if it has none."""
    if (since := child.read(start)) is None:
        child.write(start, since := int(ctx.now))
    return ctx.due_or_wake(since + duration)


def _recycle(ctx: RolloutContext, pipeline: Child) -> None:
    limit = ctx.config.pipeline.max_recyclable_duration_minutes * 60
    if why := _needs_no_drain(ctx, pipeline):
        _delete(pipeline, why, ("Normal", "DrainNotRequired"))
    elif pausing.is_drained(pipeline.live):
        forced = pipeline.read(DRAINS_STARTED)
        _delete(pipeline, "it is drained", ("Normal", "ForceDrain" if forced else "StandardDrain"))
    elif pipeline.state is State.EXPIRED or has_lasted(ctx, pipeline, annotations.RECYCLABLE_SINCE, limit):
        _hold(pipeline, "it did not drain in time, and keeps its messages")
        if ctx.config.pipeline.keep_undrained_pipelines and not annotations.ALLOW_DATA_LOSS.read(ctx.subject):
            # Without its start time, one that is labelled recyclable again gets the whole time anew.
            pipeline.state = State.EXPIRED
            pipeline.write(annotations.RECYCLABLE_SINCE, None)
        else:
            _delete(pipeline, "it did not drain in time", ("Warning", Reason.DRAIN_INCOMPLETE.value))
    elif ctx.spec and not ctx.workload.can_ingest(ctx.spec.template.spec):
        _hold(pipeline, "the rollout is paused")
    elif chosen := _spec_to_drain_under(ctx, pipeline):
        _drain(ctx, pipeline, *chosen)
    else:
        _hold(pipeline, "it waits for a promoted spec under which to drain")


def _delete(pipeline: Child, why: str, event: tuple[str, str]) -> None:
    """Deletes it only once it is stored as retired: that write proves that what we saw of it was current."""
    if state_of(pipeline.live) in labels.RETIRED_STATES:
        pipeline.delete(why, event)
    elif pausing.is_paused(pipeline.live.spec):
        pipeline.lifecycle = {"desiredPhase": "Paused"}
    else:
        pipeline.stop_pods()


def _needs_no_drain(ctx: RolloutContext, pipeline: Child) -> str:
    if pipeline.label(labels.STATE_REASON) in (Retirement.RECREATED, Retirement.PURGED):
        return "it is replaced"
    if pipeline.read(annotations.MARKED_FOR_DELETION):
        return "it is marked for deletion"
    if ctx.strategy.progressive.force_promote:
        return "forcePromote is set"
    return "" if pipeline.read(annotations.REQUIRES_DRAIN) else "it never read a message"


def _hold(pipeline: Child, why: str) -> None:
    """Keeps it and its messages, with no pods."""
    pipeline.stop_pods()
    pipeline.why = why
    pipeline.annotations |= {DRAINING_AS: None, FAILING_SINCE.key: None}


def _spec_to_drain_under(ctx: RolloutContext, pipeline: Child) -> tuple[str, Definition] | None:
    """The child whose spec the next drain uses, and that spec as the retired pipeline would have it.

    Its own spec gets one try, unless that failed its trial. So does each up-to-date promoted child's.
    """
    tried = pipeline.read(DRAINS_COMPLETED)
    failed = pipeline.failed or pipeline.label(labels.STATE_REASON) == Retirement.REPLACED_FAILED
    if not failed and pipeline.name not in tried and not pipeline.read(DRAINS_STARTED):
        return pipeline.name, pipeline.definition
    promoted = ctx.newest(State.PROMOTED)
    if not (ctx.spec and promoted) or promoted.name in tried:
        return None
    if promoted.applied != ctx.spec.render(promoted.name, promoted.applied.isb):
        return None
    definition = ctx.spec.render(pipeline.name, pipeline.definition.isb)
    # Numaflow deletes the buffers that a spec lacks, and would then find the pipeline drained.
    may_lose_buffers = annotations.ALLOW_DATA_LOSS.read(ctx.subject)
    keeps_buffers = pipeline.definition.buffers <= definition.buffers
    return (promoted.name, definition) if keeps_buffers or may_lose_buffers else None


def _drain(ctx: RolloutContext, pipeline: Child, spec_of: str, definition: Definition) -> None:
    """Runs it without its sources and only then pauses it, since Numaflow starts no pod during a pause."""
    live, chosen = pipeline.live, ctx.strategy.recycle_strategy.scale_factor
    factor = chosen if chosen and 1 <= chosen <= 100 else ctx.config.pipeline.recycle_scale_factor
    earlier = ctx.earlier_pods(pipeline)
    grace = math.ceil(definition.spec.get("lifecycle", {}).get("pauseGracePeriodSeconds", 30) * 100 / factor)
    pipeline.definition = definition
    pipeline.stop_pods()
    for name, vertex in pipeline.vertices.items():
        if "source" not in vertex:
            share = math.ceil(earlier.get(name, 0) * factor / 100)
            pipeline.pods[name] = max(share or vertex.get("scale", {}).get("min", 1), 1)
    pipeline.lifecycle = {"desiredPhase": "Running", "pauseGracePeriodSeconds": grace}
    if pipeline.annotation(DRAINING_AS) != spec_of:
        pipeline.annotations |= {DRAINING_AS: spec_of, FAILING_SINCE.key: None}
        if spec_of != pipeline.name:
            pipeline.why = f"it is drained under the spec of {spec_of}"
            pipeline.write(DRAINS_STARTED, [*pipeline.read(DRAINS_STARTED), spec_of])
        return
    phase, timeout = status_of(live).phase, ctx.config.pipeline.force_drain_failure_wait_duration
    is_running = phase == "Running" and is_reconciled(live)
    if (phase == "Failed" and has_lasted(ctx, pipeline, FAILING_SINCE, timeout)) or pausing.has_paused(live):
        pipeline.write(DRAINS_COMPLETED, [*pipeline.read(DRAINS_COMPLETED), spec_of])
        _hold(pipeline, f"it did not drain under the spec of {spec_of}")
    elif pausing.is_paused(live.spec) or (is_running and _sources_are_gone(ctx, pipeline)):
        pipeline.lifecycle["desiredPhase"], pipeline.why = "Paused", "it is retired, and drains"


def _sources_are_gone(ctx: RolloutContext, pipeline: Child) -> bool:
    """Whether the whole grace period can now go to draining. A pod that is overdue to end counts as gone."""
    pods = (pod for pod in ctx.pods_of(pipeline) if pipeline.pods.get(ctx.workload.vertex_of(pod)) == 0)
    return all(pod.terminating and ctx.due_or_wake(seconds(pod.metadata.deletion_timestamp)) for pod in pods)


def _condition(retired: list[Child]) -> Condition:
    if stuck := [each.name for each in retired if not each.annotation(DRAINING_AS)]:
        expired = [each.name for each in retired if each.state is State.EXPIRED]
        revive = f", and you label {some(expired)} with {labels.STATE}=recyclable" if expired else ""
        summary = f"Retired Pipeline {some(stuck)} may hold messages, and has no pods."
        advice = (
            f"It is drained once a working spec with the same vertices is promoted and runs{revive}. "
            f'To give its messages up, annotate it with {labels.MARKED_FOR_DELETION}: "true".'
        )
        return Condition.because(DRAINED, False, Cause(Reason.DRAIN_INCOMPLETE, summary, advice))
    if names := some([each.name for each in retired]):
        return Condition.because(DRAINED, False, Cause(Reason.DRAINING, f"Retired Pipeline {names} drains."))
    return Condition(DRAINED, True, Reason.NONE_LEFT)
