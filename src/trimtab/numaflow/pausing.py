"""Pipelines that are paused and drained for a change: their own, their ISB service's or their controller's.

A rollout that needs pipelines drained says so in its status. Their own rollouts see that and pause them,
so each Pipeline has one writer.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from trimtab.model.core import Custom
from trimtab.model.meta import Json, View
from trimtab.model.text import some
from trimtab.numaflow import labels
from trimtab.numaflow.api.crds import PIPELINE_ROLLOUT
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import PIPELINE, Content, is_reconciled, status_of
from trimtab.numaflow.labels import State
from trimtab.numaflow.risk import Strategy
from trimtab.numaflow.status import PAUSING_PIPELINES, Standing, pause_times
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.context import Context
from trimtab.planning.reasons import Reason
from trimtab.planning.status import Condition

RESPITE = "trimtab/drain-respite"
DRAIN_INCOMPLETE = "DrainIncomplete"
DRAIN_ADVICE = (
    "If its own spec pauses it, resume it. Mend what keeps its buffers full, raise "
    "lifecycle.pauseGracePeriodSeconds, or accept the loss by annotating the PipelineRollout with "
    f'{labels.ALLOW_DATA_LOSS}: "true".'
)


class Respite(NamedTuple):
    """A pipeline that did not drain runs again for a while, instead of staying down."""

    tries: int = 0
    until: int = 0
    generation: int = 0
    """Of its rollout. An edit may be the cure, so it ends the wait."""

    @classmethod
    def of(cls, pipeline: View) -> "Respite":
        match = re.fullmatch("/".join(["([0-9]{1,10})"] * 3), pipeline.metadata.annotations.get(RESPITE, ""))
        return cls(*map(int, match.groups())) if match else cls()

    def __str__(self) -> str:
        return "/".join(map(str, self))


def is_paused(spec: Json | None) -> bool:
    lifecycle = spec.get("lifecycle") if isinstance(spec, dict) else None
    return isinstance(lifecycle, dict) and lifecycle.get("desiredPhase") == "Paused"


def has_paused(pipeline: Content) -> bool:
    return is_paused(pipeline.spec) and is_reconciled(pipeline) and status_of(pipeline).phase == "Paused"


def is_drained(pipeline: Content) -> bool:
    """Paused alone may only mean that the grace period ran out. One that Failed has not resumed since."""
    status = status_of(pipeline)
    return status.drained_on_pause and (has_paused(pipeline) or status.phase == "Failed")


def may_hold_data(pipeline: Content) -> bool:
    return pipeline.metadata.annotations.get(labels.REQUIRES_DRAIN) == "true"


def allows_data_loss(rollout: View) -> bool:
    return rollout.metadata.annotations.get(labels.ALLOW_DATA_LOSS) == "true"


def is_safe_to_change(pipeline: Content, rollout: View) -> bool:
    never_ran = not may_hold_data(pipeline) and (
        status_of(pipeline).phase == "Failed" or has_paused(pipeline)
    )
    return allows_data_loss(rollout) or never_ran or is_drained(pipeline)


def cannot_drain(pipeline: Content) -> bool:
    return status_of(pipeline).phase == "Failed" or (has_paused(pipeline) and not is_drained(pipeline))


def is_requesting(rollout: Custom) -> bool:
    return conditions.holds(rollout.stored_status(), PAUSING_PIPELINES) and not rollout.terminating


def in_service(ctx: Context) -> list[tuple[Content, Custom]]:
    """The namespace's promoted Pipelines, each with its rollout."""
    return [pair for pair in _pipelines(ctx) if pair[0].metadata.labels.get(labels.STATE) == State.PROMOTED]


def awaits_bystanders(ctx: Context, standing: Standing, isb: str) -> bool:
    """Whether trials or retired Pipelines may have messages on this ISB service. No request pauses those."""
    names = [
        each.name
        for each, rollout in _pipelines(ctx)
        if each.metadata.labels.get(labels.STATE) != State.PROMOTED
        if (each.spec or {}).get(ISB_FIELD) == isb
        if may_hold_data(each) and not is_safe_to_change(each, rollout)
    ]
    if names:
        summary = f"The change waits, since Pipeline {some(names)} is not in service and may hold messages."
        standing.pending = Cause(DRAIN_INCOMPLETE, summary, "Its PipelineRollout says what keeps it.")
        standing.strategy = Strategy.PAUSE_AND_DRAIN
        report_request(ctx, standing, False)
    return bool(names)


def _pipelines(ctx: Context) -> list[tuple[Content, Custom]]:
    rollouts = {each.uid: each for each in ctx.observed.secondary_objects(PIPELINE_ROLLOUT)}
    return [
        (each, rollouts[each.controller.uid])
        for each in sorted(ctx.observed.secondary_objects(PIPELINE), key=lambda each: each.name)
        if each.controller and each.controller.uid in rollouts and not each.terminating
    ]


def request(ctx: Context, standing: Standing, pipelines: Sequence[tuple[Content, Custom]]) -> bool:
    """Asks for a pause. True once the request is stored and every pipeline is drained."""
    awaited = [each for each, rollout in pipelines if not is_safe_to_change(each, rollout)]
    stuck = [
        each.name for each in awaited if not ctx.wait_until(Respite.of(each).until) or cannot_drain(each)
    ]
    standing.strategy = Strategy.PAUSE_AND_DRAIN
    report_request(ctx, standing, not stuck)  # The others need not stay down for one that cannot drain.
    if stuck:
        summary = f"The change waits, since Pipeline {some(stuck)} did not drain. That is tried again."
        standing.pending = Cause(DRAIN_INCOMPLETE, summary, DRAIN_ADVICE)
    else:
        names = f"Pipeline {some([each.name for each in awaited])}" if awaited else "the pipelines"
        standing.pending = Cause(Reason.DRAINING, f"The change waits for {names} to drain.")
    return not awaited and is_requesting(ctx.observed.subject)


def hold_request(ctx: Context, standing: Standing, unsettled: Cause | None) -> None:
    """Once the change is made, a request stays for as long as what was changed is `unsettled`."""
    holding = unsettled is not None and is_requesting(ctx.observed.subject)
    report_request(ctx, standing, holding)
    if holding:
        standing.strategy, standing.pending = Strategy.PAUSE_AND_DRAIN, standing.pending or unsettled


def report_request(ctx: Context, standing: Standing, requesting: bool) -> None:
    subject = ctx.observed.subject
    standing.conditions.append(
        Condition(PAUSING_PIPELINES, requesting, Reason.PAUSE if requesting else Reason.NO_PAUSE)
    )
    times = subject.stored_status().get("pauseRequestStatus", {})
    standing.fields["pauseRequestStatus"] = pause_times(
        times, is_requesting(subject), requesting, ctx.observed.now
    )
