"""One pass over a MonoVertexRollout, a PipelineRollout or an ISBServiceRollout.

Each child's labels and annotations say what it is, and each step of an upgrade is one write to one child.
So a pass can pick up from wherever a crash left off.
"""

from dataclasses import replace

from trimtab.model.validation import InvalidSpec
from trimtab.numaflow import config, labels, lifetime, mirror, pausing, status
from trimtab.numaflow.api import progress
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.labels import Retirement, State
from trimtab.numaflow.risk import Risk, Strategy, strategy_for
from trimtab.numaflow.rollout import (
    adoption,
    buffers,
    crashes,
    definition,
    draining,
    health,
    progressive,
    records,
    recycling,
    riders,
)
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext, age_rank, state_of
from trimtab.numaflow.rollout.definition import Definition, Order
from trimtab.numaflow.rollout.shapes import ISB_SERVICE, MONO_VERTEX, PIPELINE, Shape
from trimtab.numaflow.settings import Settings
from trimtab.planning.cause import Cause
from trimtab.planning.conditions import unready
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Change, Delete, Plan, write_status
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY


def plan(observed: Observed, shape: Shape, settings: Settings) -> Plan:
    subject = observed.subject
    if subject.terminating:
        return _farewell(observed, shape)
    if blindness := status.blindness(observed):
        return Plan(
            status=unready(subject.stored_status(), blindness, subject.metadata.generation, observed.now)
        )
    if (claim := lifetime.claim(shape.rollout, subject)) and not observed.paused:
        return Plan([claim], status.compose(observed, status.Standing()) if observed.failed_writes else None)
    strategy = definition.read_strategy(subject)
    ctx = RolloutContext(
        observed=observed, shape=shape, settings=settings, config=config.read(observed), strategy=strategy
    )
    _read_order(ctx)
    if _cast(ctx):
        _choose_buffers(ctx)
        _advance(ctx)
        recycling.recycle(ctx)
    return _conclude(ctx)


def _read_order(ctx: RolloutContext) -> None:
    ctx.standing.fault = ctx.config.fault
    try:
        order = definition.read_order(ctx.shape, ctx.subject)
        if ctx.config.fault is None:
            for rider in order.render(ctx.subject.name).riders:
                riders.admit(ctx, rider)
            ctx.order = order
    except InvalidSpec as error:
        ctx.standing.fault = status.invalid(error)


def _cast(ctx: RolloutContext) -> bool:
    """False if some child's definition is unknown, so that nothing may be touched."""
    outdated = adoption.was_run_by_another(ctx.stored)
    living = (each for each in ctx.observed.owned(ctx.shape.child) if not each.terminating)
    for live in sorted(living, key=lambda each: age_rank(each, ctx.next_number)):
        state = state_of(live) or State.PROMOTED
        made = None if outdated else definition.stored_on(ctx.shape, live)
        try:
            if made is None and ctx.order:
                made = adoption.infer(ctx.order, live, state, ctx.stored, ctx.subject.metadata.generation)
        except InvalidSpec as error:
            ctx.standing.fault = status.invalid(error)
        if made is None:
            ctx.children = []
            return False
        ctx.children.append(
            Child(shape=ctx.shape, name=live.name, state=state, was=made, definition=made, live=live)
        )
    for child in ctx.children:
        if ctx.shape is PIPELINE and child.state in (State.PROMOTED, State.TRIAL):
            draining.note_ingestion(ctx, child)
        if child.state is State.PROMOTED and child is not ctx.newest(State.PROMOTED):
            child.retire(Retirement.SUCCEEDED, ctx.now, "its successor is promoted")
        elif child.state is State.TRIAL and child is not ctx.newest(State.TRIAL):
            child.give_way(ctx.now)
    return True


def _choose_buffers(ctx: RolloutContext) -> None:
    if ctx.shape is PIPELINE and ctx.order:
        choice = buffers.choose(ctx, ctx.order.isb_rollout)
        if isinstance(choice, str):
            ctx.isb = choice
            return
        ctx.order = None
        if choice.transient:
            ctx.standing.pending = choice
        else:
            ctx.standing.fault = choice


def _advance(ctx: RolloutContext) -> None:
    promoted, trial = ctx.newest(State.PROMOTED), ctx.newest(State.TRIAL)
    if promoted is None:
        if trial:
            trial.retire(Retirement.DISCONTINUED, ctx.now, "the child that it would replace is gone")
        elif ctx.order:
            ctx.conceive(ctx.order, State.PROMOTED, "the rollout has none in service")
        ctx.standing.pending = ctx.standing.pending or Cause(Reason.CREATING, "Nothing runs yet.")
        progressive.close_record(ctx, None)
        return
    finding = crashes.examine(ctx, promoted, READY)
    ctx.standing.health = health.of(ctx, promoted, finding.cause)
    waits_to_drain = False
    if not (trial and progressive.pursue(ctx, trial, promoted)):
        progressive.release(ctx, promoted)
        progressive.close_record(ctx, promoted)
        waits_to_drain = _update(ctx, promoted)
    if ctx.shape is ISB_SERVICE:
        if not waits_to_drain:
            changed = Cause(Reason.UPDATING, f"{promoted.title} is updated.")
            unsettled = (
                changed if promoted.definition != promoted.was or ctx.newborn else ctx.standing.health.cause
            )
            pausing.hold_request(ctx, ctx.standing, unsettled)
        return
    if ctx.shape is PIPELINE and promoted.state is State.PROMOTED:
        draining.steer(ctx, promoted, waits_to_drain)
    draining.pace_resume(ctx, promoted)
    draining.report_pause(ctx, promoted)


def _update(ctx: RolloutContext, promoted: Child) -> bool:
    """Brings the promoted child to the spec. True if that waits for a drain."""
    order, wanted = ctx.order, ctx.wanted_as(promoted.name)
    if order is None or wanted is None or wanted == promoted.definition:
        return False
    risk = definition.risk_between(
        ctx.shape, promoted.definition, wanted, ctx.config.rules[ctx.shape.config_key]
    )
    strategy = strategy_for(risk, ctx.config.preference)
    if ctx.stored.get("upgradeInProgress") == Strategy.PAUSE_AND_DRAIN and risk >= Risk.DATA_LOSS:
        strategy = Strategy.PAUSE_AND_DRAIN
    if strategy is Strategy.PROGRESSIVE:
        progressive.begin(ctx, order, promoted)
    elif strategy is Strategy.PAUSE_AND_DRAIN and not _is_drained(ctx, promoted, wanted, risk):
        return True
    else:
        _apply(ctx, order, promoted, wanted, recreate=risk is Risk.RECREATE and ctx.shape is not MONO_VERTEX)
    return False


def _is_drained(ctx: RolloutContext, promoted: Child, wanted: Definition, risk: Risk) -> bool:
    if ctx.shape is PIPELINE:
        return draining.is_drained_for(ctx, promoted, wanted)
    if ctx.shape is MONO_VERTEX:  # It has no buffers.
        return True
    # One that is recreated stays for as long as it is used.
    if risk is not Risk.RECREATE and pausing.awaits_bystanders(ctx, ctx.standing, promoted.name):
        return False
    users = [pair for pair in pausing.in_service(ctx) if (pair[0].spec or {}).get(ISB_FIELD) == promoted.name]
    return pausing.request(ctx, ctx.standing, users)


def _apply(ctx: RolloutContext, order: Order, promoted: Child, wanted: Definition, recreate: bool) -> None:
    ctx.standing.pending = Cause(Reason.UPDATING, f"{promoted.title} is updated.")
    if not recreate:
        promoted.definition, promoted.why = wanted, "the spec changed"
    elif ctx.shape is ISB_SERVICE:  # The next pass retires the old one, which stays while it is used.
        ctx.conceive(order, State.PROMOTED, "the change cannot be made in place")
    else:
        promoted.retire(Retirement.RECREATED, ctx.now, "the change cannot be made in place")


def _conclude(ctx: RolloutContext) -> Plan:
    subject, shape, standing = ctx.subject, ctx.shape, ctx.standing
    changes: list[Change] = [each for child in ctx.children if (each := child.change(subject.name))]
    if ctx.newborn:
        # Not strict: people's specs have fields that Numaflow drops, and Numaplane lets them pass.
        wanted = ctx.newborn.wanted(subject.name)
        changes.append(mirror.create(wanted, shape.rollout, subject, ctx.newborn.why, strict=False))
    if ctx.config.fault is None:
        changes += (
            each for child in ctx.children if not child.deletion for each in riders.changes(ctx, child)
        )
    standing.fields["nameCount"] = ctx.next_number
    if promoted := next(
        (each for each in reversed(ctx.children) if state_of(each.live) is State.PROMOTED), None
    ):
        standing.fields["riders"] = records.riders_of(promoted.was)
        if shape is MONO_VERTEX:
            selector = f"{labels.COMPONENT}={shape.component},{shape.pod_label}={promoted.name}"
            standing.fields["promotedPodSelector"] = selector
    new = status.compose(ctx.observed, standing)
    warning = status.new_warning(ctx.stored, new, standing)
    changes += ctx.side_changes
    first = []
    if changes and any(new.get(name) != ctx.stored.get(name) for name in (progress.FIELD, "nameCount")):
        # A trial's record is stored before anything is done about it, and a name before it is set free.
        write = write_status(shape.rollout, subject, new, why=warning.summary if warning else "")
        first = [replace(write, event=("Warning", warning.reason) if warning else None)] if write else []
    urgent = status.is_urgent(ctx.stored, new) or new.get(progress.FIELD) != ctx.stored.get(progress.FIELD)
    return Plan([first, changes], new, urgent, ctx.requests, ctx.wake_at, ctx.missing_apis, warning)


def _farewell(observed: Observed, shape: Shape) -> Plan:
    children = [] if shape is MONO_VERTEX else observed.owned(shape.child)
    why = "its rollout is deleted"
    deletions = [
        Delete(resource=shape.child, target=each, noun=shape.child.kind, why=why)
        for each in children
        if not each.terminating
    ]
    return lifetime.farewell(
        observed, shape.rollout, [f"{shape.child.kind} {each.name}" for each in children], deletions
    )
