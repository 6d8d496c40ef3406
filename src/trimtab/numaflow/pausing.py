"""Pipelines that are paused and drained for a change: their own, their ISB service's or their controller's.

A rollout that needs pipelines drained says so in its status. Their own rollouts see that and pause them,
so each Pipeline has one writer.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.model import Custom, Json, View, as_datetime, some
from trimtab.numaflow import labels
from trimtab.numaflow.annotations import ALLOW_DATA_LOSS, REQUIRES_DRAIN
from trimtab.numaflow.api import crds
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import PIPELINE, Content, is_reconciled, status_of
from trimtab.numaflow.risk import Strategy
from trimtab.numaflow.status import NumaflowContext
from trimtab.planning import Annotation, Cause, Condition, Context, Reason, Status
from trimtab.planning.status import read

Pipelines = list[tuple[Content, Custom]]
"""Each with its rollout."""

DRAIN_ADVICE = (
    "If its own spec pauses it, resume it. Mend what keeps its buffers full, raise "
    "lifecycle.pauseGracePeriodSeconds, or accept the loss by annotating the PipelineRollout with "
    f'{labels.ALLOW_DATA_LOSS}: "true".'
)


class DrainBackoff(NamedTuple):
    """A pipeline that did not drain runs again for a while, instead of staying down."""

    tries: int = 0
    until: int = 0
    generation: int = 0
    """Of its rollout. An edit may fix the drain, so it ends the wait."""

    @classmethod
    def parse(cls, text: str) -> "DrainBackoff":
        match = re.fullmatch("/".join(["([0-9]{1,10})"] * 3), text)
        return cls(*map(int, match.groups())) if match else cls()


DRAIN_BACKOFF = Annotation(
    "trimtab/drain-respite",
    DrainBackoff.parse,
    DrainBackoff(),
    "Pipeline",
    "How often it did not drain, when that is tried again, and the generation of its rollout.",
    lambda backoff: "/".join(map(str, backoff)),
)


def is_paused(spec: Json | None) -> bool:
    """Whether the spec asks for a pause."""
    lifecycle = spec.get("lifecycle") if isinstance(spec, dict) else None
    return isinstance(lifecycle, dict) and lifecycle.get("desiredPhase") == "Paused"


def has_paused(pipeline: Content) -> bool:
    return is_paused(pipeline.spec) and is_reconciled(pipeline) and status_of(pipeline).phase == "Paused"


def is_drained(pipeline: Content) -> bool:
    """Whether its buffers are empty. Paused alone may only mean that the grace period ran out."""
    status = status_of(pipeline)
    # One that Failed after its drain has not resumed since.
    return status.drained_on_pause and (has_paused(pipeline) or status.phase == "Failed")


def is_safe_to_change(pipeline: Content, rollout: View) -> bool:
    is_stopped = status_of(pipeline).phase == "Failed" or has_paused(pipeline)
    never_ran = is_stopped and not REQUIRES_DRAIN.read(pipeline)
    return ALLOW_DATA_LOSS.read(rollout) or never_ran or is_drained(pipeline)


def cannot_drain(pipeline: Content) -> bool:
    return status_of(pipeline).phase == "Failed" or (has_paused(pipeline) and not is_drained(pipeline))


def is_requesting(rollout: Custom) -> bool:
    """Whether this rollout's stored status asks pipelines to pause."""
    return read(rollout, Status).holds(crds.PAUSING_PIPELINES) and not rollout.terminating


def pipelines(ctx: Context, isb: Sequence[str] | None = None, in_service: bool = True) -> Pipelines:
    """The namespace's promoted Pipelines, or else its other ones. `isb` keeps those on these services."""
    rollouts = {each.uid: each for each in ctx.observed.secondary_objects(crds.PIPELINE_ROLLOUT)}
    return [
        (each, rollouts[each.controller.uid])
        for each in sorted(ctx.observed.secondary_objects(PIPELINE), key=lambda each: each.name)
        if each.controller and each.controller.uid in rollouts and not each.terminating
        if (each.metadata.labels.get(labels.STATE) == labels.State.PROMOTED) == in_service
        if isb is None or (each.spec or {}).get(ISB_FIELD) in isb
    ]


def request(ctx: NumaflowContext[crds.RolloutStatus], affected: Pipelines) -> bool:
    """Asks these pipelines to pause. True once the request is stored and all of them are drained."""
    awaited = [each for each, rollout in affected if not is_safe_to_change(each, rollout)]
    retries = ((each, DRAIN_BACKOFF.read(each).until) for each in awaited)
    stuck = [each.name for each, until in retries if not ctx.due_or_wake(until) or cannot_drain(each)]
    ctx.upgrade = Strategy.PAUSE_AND_DRAIN
    report_request(ctx, not stuck)  # The others need not stay down for one that cannot drain.
    if stuck:
        ctx.pending = did_not_drain(f"Pipeline {some(stuck)}")
    else:
        names = f"Pipeline {some([each.name for each in awaited])}" if awaited else "the pipelines"
        ctx.pending = Cause(Reason.DRAINING, f"The change waits for {names} to drain.")
    return not awaited and is_requesting(ctx.subject)


def did_not_drain(title: str) -> Cause:
    summary = f"The change waits, since {title} did not drain. That is tried again."
    return Cause(Reason.DRAIN_INCOMPLETE, summary, DRAIN_ADVICE)


def hold_request(ctx: NumaflowContext[crds.RolloutStatus], unsettled: Cause | None) -> None:
    """Keeps a request after the change is made, for as long as what was changed is `unsettled`."""
    holding = unsettled is not None and is_requesting(ctx.subject)
    report_request(ctx, holding)
    if holding:
        ctx.upgrade, ctx.pending = Strategy.PAUSE_AND_DRAIN, ctx.pending or unsettled


def report_request(ctx: NumaflowContext[crds.RolloutStatus], requesting: bool) -> None:
    reason = Reason.PAUSE if requesting else Reason.NO_PAUSE
    ctx.conditions.append(Condition(crds.PAUSING_PIPELINES, requesting, reason))
    if requesting != is_requesting(ctx.subject):
        times = read(ctx.subject, crds.ControllerRolloutStatus).pause_request_status  # An ISB rollout's too.
        ctx.set_status(pause_request_status=with_transition(times, requesting, ctx.now))


def with_transition(times: crds.PauseStatus, begins: bool, now: float) -> crds.PauseStatus:
    """Records that a pause begins or ends now."""
    return replace(times, **{"last_pause_begin_time" if begins else "last_pause_end_time": as_datetime(now)})
