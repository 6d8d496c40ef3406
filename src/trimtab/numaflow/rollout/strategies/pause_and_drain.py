"""The pause-and-drain strategy, as the promoted Pipeline goes through it."""

from trimtab.model.backoff import delay
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.annotations import ALLOW_DATA_LOSS, REQUIRES_DRAIN
from trimtab.numaflow.api.crds import CONTROLLER_ROLLOUT, ISB_ROLLOUT
from trimtab.numaflow.api.others import is_reconciled, status_of
from trimtab.numaflow.pausing import DRAIN_BACKOFF, DrainBackoff, is_paused
from trimtab.numaflow.risk import Risk, Strategy
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.planning import Cause, Condition, Reason

BACKOFF_SECONDS = (60, 900)
PAUSED = {"desiredPhase": "Paused"}


def drain(ctx: RolloutContext, promoted: Child, wanted: Definition, risk: Risk) -> bool:
    """True if the pipeline's own change can be made now. If not, `pause_while_needed` pauses it."""
    just_marked = promoted.annotation(REQUIRES_DRAIN.key) and not REQUIRES_DRAIN.read(promoted.live)
    is_safe = pausing.is_safe_to_change(promoted.live, ctx.subject) and not just_marked
    if is_safe or ALLOW_DATA_LOSS.read(ctx.subject):
        return True
    # A longer grace period, or the end of the user's own pause, may be what lets it drain.
    promoted.definition = promoted.definition.with_spec(lifecycle=wanted.spec.get("lifecycle"))
    ctx.upgrade = Strategy.PAUSE_AND_DRAIN
    ctx.pending = Cause(Reason.DRAINING, f"The change waits for {promoted.title} to drain.")
    if pausing.cannot_drain(promoted.live) or _backoff(ctx, promoted).tries:
        ctx.pending = pausing.did_not_drain(promoted.title)
    return False


def pause_while_needed(ctx: RolloutContext, pipeline: Child, for_itself: bool) -> None:
    """Pauses the pipeline for as long as its own change or another rollout needs that, and no longer."""
    live, backoff, requester = pipeline.live, _backoff(ctx, pipeline), _requester(ctx, pipeline)
    paused_by_us = is_paused(live.spec) and not is_paused(pipeline.applied.spec)
    if is_safe := pausing.is_safe_to_change(live, ctx.subject):
        backoff = DrainBackoff()
    elif paused_by_us and pausing.has_paused(live):
        until = int(ctx.now) + int(delay(backoff.tries + 1, BACKOFF_SECONDS, jitter=0))
        backoff = DrainBackoff(backoff.tries + 1, until, ctx.subject.metadata.generation)
    pipeline.write(DRAIN_BACKOFF, backoff if backoff.tries else None)
    # Numaflow begins a drain only from Running.
    resuming = not (paused_by_us or is_safe) and (status_of(live).phase == "Paused" or is_paused(live.spec))
    if not ctx.due_or_wake(backoff.until):
        pipeline.why = "it did not drain, and runs until the next try"
    elif (for_itself or requester) and not resuming:
        pipeline.lifecycle = PAUSED
        if not paused_by_us:
            pipeline.why = f"it is drained for a change of {requester or 'its own'}"
    elif paused_by_us and (pipeline.definition != pipeline.applied or not is_reconciled(live)):
        pipeline.lifecycle = PAUSED  # It resumes as the new version, once Numaflow has seen that.
        if ctx.stored.upgrade_in_progress == Strategy.PAUSE_AND_DRAIN:
            ctx.upgrade = Strategy.PAUSE_AND_DRAIN
            ctx.pending = ctx.pending or Cause(Reason.RESUMING, f"{pipeline.title} resumes.")
    elif paused_by_us:
        pipeline.why = "nothing needs it paused any more"


def resume_speed(ctx: RolloutContext, child: Child) -> str:
    """If the child resumes now, "slow" to start from `scale.min` or "fast" to return to its earlier pods."""
    if not is_paused(child.live.spec) or is_paused(child.definition.spec) or child.lifecycle:
        return ""
    chosen = ctx.strategy.pause_resume if is_paused(child.applied.spec) else ctx.strategy.ppnd
    return "fast" if chosen.fast_resume else "slow"


def report_pause(ctx: RolloutContext, child: Child, while_pausing: Reason, once_paused: Reason) -> Condition:
    """Adds the condition that says whether the child is pausing or paused, and returns it."""
    reason = {"Pausing": while_pausing, "Paused": once_paused}.get(status_of(child.live).phase)
    type = f"{ctx.workload.title}PausingOrPaused"
    condition = Condition(type, reason is not None, reason or Reason.UNPAUSED)
    ctx.conditions.append(condition)
    return condition


def _backoff(ctx: RolloutContext, pipeline: Child) -> DrainBackoff:
    backoff = DRAIN_BACKOFF.read(pipeline.live)
    return backoff if backoff.generation == ctx.subject.metadata.generation else DrainBackoff()


def _requester(ctx: RolloutContext, pipeline: Child) -> str:
    """The rollout that asks this pipeline to pause, if any."""
    own_isb = pipeline.applied.labels.get(labels.ISB_ROLLOUT)
    for kind in (ISB_ROLLOUT, CONTROLLER_ROLLOUT):
        for each in ctx.observed.secondary_objects(kind):
            if (kind is CONTROLLER_ROLLOUT or each.name == own_isb) and pausing.is_requesting(each):
                return f"{kind.kind} {each.name}"
    return ""
