"""The pause-and-drain strategy, as the promoted Pipeline goes through it."""

from trimtab.model.meta import timestamp
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.api.crds import CONTROLLER_ROLLOUT, ISB_ROLLOUT
from trimtab.numaflow.api.others import is_reconciled, status_of
from trimtab.numaflow.pausing import DRAIN_ADVICE, DRAIN_INCOMPLETE, RESPITE, Respite, is_paused
from trimtab.numaflow.risk import Strategy
from trimtab.numaflow.rollout import health
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.definition import Definition
from trimtab.numaflow.rollout.shapes import MONO_VERTEX, PIPELINE
from trimtab.numaflow.status import pause_times
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.planning.status import Condition

RESPITE_SECONDS = (60, 900)
PAUSED = {"desiredPhase": "Paused"}


def note_ingestion(ctx: RolloutContext, child: Child) -> None:
    """Marks a Pipeline that may have messages in its buffers. One that Numaflow rejected has none."""
    has_run = status_of(child.live).phase not in ("", "Failed") or health.vertices_of(ctx, child)
    if has_run and not is_paused(child.live.spec) and ctx.shape.can_ingest(child.was.spec):
        child.annotations[labels.REQUIRES_DRAIN] = "true"


def is_drained_for(ctx: RolloutContext, pipeline: Child, wanted: Definition) -> bool:
    """Whether the pipeline's own change can be made now. If not, `steer` must hold it."""
    fresh_mark = pipeline.annotation(labels.REQUIRES_DRAIN) and not pausing.may_hold_data(pipeline.live)
    if pausing.allows_data_loss(ctx.subject) or (
        pausing.is_safe_to_change(pipeline.live, ctx.subject) and not fresh_mark
    ):
        return True
    # A longer grace period, or the end of the user's own pause, may be what lets it drain.
    pipeline.definition = pipeline.definition.with_spec(lifecycle=wanted.spec.get("lifecycle"))
    ctx.standing.strategy = Strategy.PAUSE_AND_DRAIN
    ctx.standing.pending = Cause(Reason.DRAINING, f"The change waits for {pipeline.title} to drain.")
    if pausing.cannot_drain(pipeline.live) or _respite(ctx, pipeline).tries:
        summary = f"The change waits, since {pipeline.title} did not drain. That is tried again."
        ctx.standing.pending = Cause(DRAIN_INCOMPLETE, summary, DRAIN_ADVICE)
    return False


def steer(ctx: RolloutContext, pipeline: Child, for_itself: bool) -> None:
    """Pauses the pipeline for as long as anyone needs that, and no longer."""
    live, respite = pipeline.live, _respite(ctx, pipeline)
    paused_by_us = is_paused(live.spec) and not is_paused(pipeline.was.spec)
    if pausing.is_safe_to_change(live, ctx.subject):
        respite = Respite()
    elif paused_by_us and pausing.has_paused(live):
        first, longest = RESPITE_SECONDS
        wait = min(first * 2 ** min(respite.tries, 10), longest)
        respite = Respite(respite.tries + 1, int(ctx.now) + wait, ctx.subject.metadata.generation)
    pipeline.annotations[RESPITE] = str(respite) if respite.tries else None
    requester = _requester(ctx, pipeline)
    # Numaflow begins a drain only from Running.
    resuming = not paused_by_us and (status_of(live).phase == "Paused" or is_paused(live.spec))
    resuming = resuming and not pausing.is_safe_to_change(live, ctx.subject)
    if not ctx.wait_until(respite.until):
        pipeline.why = "it did not drain, and runs until the next try"
    elif (for_itself or requester) and not resuming:
        pipeline.lifecycle = PAUSED
        if not paused_by_us:
            pipeline.why = f"it is drained for a change of {requester or 'its own'}"
    elif paused_by_us and (pipeline.definition != pipeline.was or not is_reconciled(live)):
        pipeline.lifecycle = PAUSED  # It resumes as the new version, once Numaflow has seen that.
        if ctx.stored.get("upgradeInProgress") == Strategy.PAUSE_AND_DRAIN:
            ctx.standing.strategy = Strategy.PAUSE_AND_DRAIN
            resumes = Cause(Reason.RESUMING, f"{pipeline.title} resumes.")
            ctx.standing.pending = ctx.standing.pending or resumes
    elif paused_by_us:
        pipeline.why = "nothing needs it paused any more"


def pace_resume(ctx: RolloutContext, child: Child) -> None:
    """A child that resumes starts from `scale.min`, unless `fastResume` is set."""
    if not is_paused(child.live.spec) or is_paused(child.definition.spec) or child.lifecycle:
        return
    fast = (ctx.strategy.pause_resume if is_paused(child.was.spec) else ctx.strategy.ppnd).fast_resume
    if ctx.shape is MONO_VERTEX and not fast:
        child.replicas = {"replicas": child.definition.spec.get("replicas")}
    elif ctx.shape is PIPELINE and labels.RESUME_STRATEGY not in child.definition.annotations:
        child.annotations[labels.RESUME_STRATEGY] = "fast" if fast else "slow"


def report_pause(ctx: RolloutContext, child: Child) -> None:
    title, phase = ctx.shape.title, status_of(child.live).phase
    type, paused = f"{title}PausingOrPaused", phase in ("Pausing", "Paused")
    ctx.standing.conditions.append(Condition(type, paused, title + phase if paused else Reason.UNPAUSED))
    if ctx.shape is PIPELINE:
        before = conditions.find(ctx.stored, type) or {}
        times = pause_times(
            ctx.stored.get("pauseStatus", {}), before.get("status") == "True", paused, ctx.now
        )
        if phase == "Paused" and before.get("reason") != "PipelinePaused":
            times = times | {"lastPausePhaseChangeTime": timestamp(ctx.now)}
        ctx.standing.fields["pauseStatus"] = times


def _respite(ctx: RolloutContext, pipeline: Child) -> Respite:
    respite = Respite.of(pipeline.live)
    return respite if respite.generation == ctx.subject.metadata.generation else Respite()


def _requester(ctx: RolloutContext, pipeline: Child) -> str:
    own_isb = pipeline.was.labels.get(labels.ISB_ROLLOUT)
    for kind in (ISB_ROLLOUT, CONTROLLER_ROLLOUT):
        for each in ctx.observed.secondary_objects(kind):
            if (kind is CONTROLLER_ROLLOUT or each.name == own_isb) and pausing.is_requesting(each):
                return f"{kind.kind} {each.name}"
    return ""
