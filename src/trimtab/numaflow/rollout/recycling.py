"""The end of a retired child. A Pipeline goes only when it is drained, or its data may be lost."""

import math

from trimtab.model.meta import Json, moment, seconds, timestamp
from trimtab.model.text import some
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.api import others
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import is_reconciled, status_of
from trimtab.numaflow.labels import Retirement, State
from trimtab.numaflow.pausing import DRAIN_INCOMPLETE, is_paused
from trimtab.numaflow.rollout import adoption
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.definition import Definition
from trimtab.numaflow.rollout.shapes import ISB_SERVICE, MONO_VERTEX
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.planning.status import Condition

DRAINED = "RetiredPipelinesDrained"
DRAINING_AS = "trimtab/draining-as"
"""The child under whose spec a drain is under way: the pipeline itself, or a promoted one."""
UNUSED_SINCE = "trimtab/unused-since"
CLEAN_UP_SECONDS = 15
"""Numaflow removes a deleted Pipeline's buffers with a Job, which needs the ISB service."""


def recycle(ctx: RolloutContext) -> None:
    retired = [each for each in ctx.children if each.state in (State.RECYCLABLE, State.EXPIRED)]
    for child in retired:
        if ctx.shape is MONO_VERTEX:
            child.delete("it is retired")
        elif ctx.shape is ISB_SERVICE:
            _recycle_isb(ctx, child)
        else:
            _recycle_pipeline(ctx, child)
    if ctx.shape not in (MONO_VERTEX, ISB_SERVICE):
        ctx.standing.conditions.append(_report([each for each in retired if not each.deletion]))


def _recycle_isb(ctx: RolloutContext, isb: Child) -> None:
    if any(
        (each.spec or {}).get(ISB_FIELD) == isb.name
        for each in ctx.observed.secondary_objects(others.PIPELINE)
    ):
        isb.annotations[UNUSED_SINCE] = None
    elif ctx.wait_until(_since(ctx, isb, UNUSED_SINCE) + CLEAN_UP_SECONDS):
        isb.delete("it is retired, and no Pipeline uses it")


def _recycle_pipeline(ctx: RolloutContext, pipeline: Child) -> None:
    limit = ctx.config.pipeline.max_recyclable_duration_minutes * 60
    if why := _needs_no_drain(ctx, pipeline):
        _delete(pipeline, why, ("Normal", "DrainNotRequired"))
    elif pausing.is_drained(pipeline.live):
        forced = pipeline.annotation(labels.DRAINS_STARTED)
        _delete(pipeline, "it is drained", ("Normal", "ForceDrain" if forced else "StandardDrain"))
    elif pipeline.state is State.EXPIRED or ctx.wait_until(
        _since(ctx, pipeline, labels.RECYCLABLE_SINCE) + limit
    ):
        keep = ctx.config.pipeline.keep_undrained_pipelines and not pausing.allows_data_loss(ctx.subject)
        _hold(pipeline, "it did not drain in time, and keeps its messages")
        if keep:
            # Without its start time, one that is labelled recyclable again gets the whole time anew.
            pipeline.state, pipeline.annotations[labels.RECYCLABLE_SINCE] = State.EXPIRED, None
        else:
            _delete(pipeline, "it did not drain in time", ("Warning", DRAIN_INCOMPLETE))
    elif ctx.order and not ctx.shape.can_ingest(ctx.order.workload.spec):
        _hold(pipeline, "the rollout is paused")
    elif donor := _next_donor(ctx, pipeline):
        _drain(ctx, pipeline, *donor)
    else:
        _hold(pipeline, "it waits for a promoted spec under which to drain")


def _delete(pipeline: Child, why: str, event: tuple[str, str]) -> None:
    """Only once it is stored as retired: that write proves that what we saw of it was current."""
    if pipeline.live.metadata.labels.get(labels.STATE) in (State.RECYCLABLE, State.EXPIRED):
        pipeline.delete(why, event)
    elif is_paused(pipeline.live.spec):
        pipeline.lifecycle = {"desiredPhase": "Paused"}
    else:
        pipeline.stop_pods()


def _needs_no_drain(ctx: RolloutContext, pipeline: Child) -> str:
    if pipeline.label(labels.STATE_REASON) in (Retirement.RECREATED, Retirement.PURGED):
        return "it is replaced"
    if pipeline.annotation(labels.MARKED_FOR_DELETION) == "true":
        return "it is marked for deletion"
    if ctx.strategy.progressive.force_promote:
        return "forcePromote is set"
    return "" if pipeline.annotation(labels.REQUIRES_DRAIN) == "true" else "it never read a message"


def _hold(pipeline: Child, why: str) -> None:
    pipeline.stop_pods()
    pipeline.why = why
    pipeline.annotations |= {DRAINING_AS: None, labels.FAILING_SINCE: None}


def _next_donor(ctx: RolloutContext, pipeline: Child) -> tuple[str, Definition] | None:
    """Its own spec gets one try, unless that failed its trial. So does each up-to-date promoted child's."""
    tried = _names(pipeline, labels.DRAINS_COMPLETED)
    failed = pipeline.failed or pipeline.label(labels.STATE_REASON) == Retirement.REPLACED_FAILED
    if not failed and pipeline.name not in tried and not _names(pipeline, labels.DRAINS_STARTED):
        return pipeline.name, pipeline.definition
    promoted = ctx.newest(State.PROMOTED)
    if not (ctx.order and promoted) or promoted.name in tried:
        return None
    if promoted.was != ctx.order.render(promoted.name, promoted.was.isb):
        return None
    lent = ctx.order.render(pipeline.name, pipeline.definition.isb)
    # Numaflow deletes the buffers that a spec lacks, and would then find the pipeline drained.
    keeps_buffers = pipeline.definition.buffers <= lent.buffers
    return (promoted.name, lent) if keeps_buffers or pausing.allows_data_loss(ctx.subject) else None


def _drain(ctx: RolloutContext, pipeline: Child, donor: str, definition: Definition) -> None:
    """First it runs without its sources, since Numaflow starts no pod once a pause has begun."""
    live, chosen = pipeline.live, ctx.strategy.recycle_strategy.scale_factor
    factor = chosen if chosen and 1 <= chosen <= 100 else ctx.config.pipeline.recycle_scale_factor
    earlier = pipeline.earlier_pods or adoption.earlier_pods(ctx.stored, ctx.shape.title)
    vertices = ctx.shape.vertices(definition.spec, pipeline.name)
    grace = definition.spec.get("lifecycle", {}).get("pauseGracePeriodSeconds", 30)
    begun, phase = pipeline.annotation(DRAINING_AS) == donor, status_of(live).phase
    pipeline.definition = definition
    pipeline.pods = {name: _pods(vertex, earlier.get(name), factor) for name, vertex in vertices.items()}
    pipeline.lifecycle = {
        "desiredPhase": "Running",
        "pauseGracePeriodSeconds": math.ceil(grace * 100 / factor),
    }
    if not begun:
        pipeline.annotations |= {DRAINING_AS: donor, labels.FAILING_SINCE: None}
        if donor != pipeline.name:
            pipeline.why = f"it is drained under the spec of {donor}"
            _add_name(pipeline, labels.DRAINS_STARTED, donor)
        return
    patience = ctx.config.pipeline.force_drain_failure_wait_duration
    failed = phase == "Failed" and ctx.wait_until(_since(ctx, pipeline, labels.FAILING_SINCE) + patience)
    if failed or pausing.has_paused(live):
        _add_name(pipeline, labels.DRAINS_COMPLETED, donor)
        _hold(pipeline, f"it did not drain under the spec of {donor}")
    elif is_paused(live.spec) or (
        is_reconciled(live) and phase == "Running" and _sources_are_gone(ctx, pipeline)
    ):
        pipeline.lifecycle["desiredPhase"], pipeline.why = "Paused", "it is retired, and drains"


def _pods(vertex: Json, earlier: int | None, factor: int) -> int:
    if "source" in vertex:
        return 0
    return max(math.ceil(earlier * factor / 100) if earlier else vertex.get("scale", {}).get("min", 1), 1)


def _sources_are_gone(ctx: RolloutContext, pipeline: Child) -> bool:
    """So that the grace period is spent on draining. A pod that outstays its own is not waited for."""
    sources = (pod for pod in ctx.pods_of(pipeline) if pipeline.pods.get(ctx.shape.vertex_of(pod)) == 0)
    return all(
        pod.terminating and ctx.wait_until(seconds(pod.metadata.deletion_timestamp)) for pod in sources
    )


def _since(ctx: RolloutContext, child: Child, annotation: str) -> float:
    """The time in an annotation, which is set to now if it has none."""
    try:
        since = moment(child.annotation(annotation))
    except ValueError:
        since = None
    if since is None:
        child.annotations[annotation] = timestamp(ctx.now)
    return int(ctx.now) if since is None else since


def _names(pipeline: Child, annotation: str) -> list[str]:
    return [name for name in map(str.strip, pipeline.annotation(annotation).split(",")) if name]


def _add_name(pipeline: Child, annotation: str, name: str) -> None:
    pipeline.annotations[annotation] = "".join(
        f"{each}," for each in dict.fromkeys((*_names(pipeline, annotation), name))
    )


def _report(retired: list[Child]) -> Condition:
    if stuck := [each.name for each in retired if not each.annotation(DRAINING_AS)]:
        expired = [each.name for each in retired if each.state is State.EXPIRED]
        revive = f", and you label {some(expired)} with {labels.STATE}=recyclable" if expired else ""
        advice = (
            f"It is drained once a working spec with the same vertices is promoted and runs{revive}. "
            f'To give its messages up, annotate it with {labels.MARKED_FOR_DELETION}: "true".'
        )
        cause = Cause(
            DRAIN_INCOMPLETE, f"Retired Pipeline {some(stuck)} may hold messages, and has no pods.", advice
        )
        return Condition.because(DRAINED, False, cause)
    if retired:
        return Condition(
            DRAINED,
            False,
            Reason.DRAINING,
            f"Retired Pipeline {some([each.name for each in retired])} drains.",
        )
    return Condition(DRAINED, True, Reason.NONE_LEFT)
