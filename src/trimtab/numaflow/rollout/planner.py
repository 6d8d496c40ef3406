"""One pass over a MonoVertexRollout, a PipelineRollout or an ISBServiceRollout.

Each child's labels and annotations say what it is, and each step of an upgrade is one write to one child.
So a pass can pick up from wherever a crash left off.
"""

from dataclasses import replace

from trimtab.model.conditions import READY, Cause, unready
from trimtab.model.observed import Observed
from trimtab.model.plan import Change, Delete, Plan, write_status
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
from trimtab.numaflow.rollout.definition import Definition, Order
from trimtab.numaflow.rollout.scene import Scene, age_rank, state_of
from trimtab.numaflow.rollout.shapes import ISB_SERVICE, MONO_VERTEX, PIPELINE, Shape
from trimtab.numaflow.settings import Settings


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
    scene = Scene(
        observed=observed, shape=shape, settings=settings, config=config.read(observed), strategy=strategy
    )
    _read_order(scene)
    if _cast(scene):
        _choose_buffers(scene)
        _advance(scene)
        recycling.recycle(scene)
    return _conclude(scene)


def _read_order(scene: Scene) -> None:
    scene.standing.fault = scene.config.fault
    try:
        order = definition.read_order(scene.shape, scene.subject)
        if scene.config.fault is None:
            for rider in order.render(scene.subject.name).riders:
                riders.admit(scene, rider)
            scene.order = order
    except InvalidSpec as error:
        scene.standing.fault = status.invalid(error)


def _cast(scene: Scene) -> bool:
    """False if some child's definition is unknown, so that nothing may be touched."""
    outdated = adoption.was_run_by_another(scene.stored)
    living = (each for each in scene.observed.owned(scene.shape.child) if not each.terminating)
    for live in sorted(living, key=lambda each: age_rank(each, scene.next_number)):
        state = state_of(live) or State.PROMOTED
        made = None if outdated else definition.stored_on(scene.shape, live)
        try:
            if made is None and scene.order:
                made = adoption.infer(
                    scene.order, live, state, scene.stored, scene.subject.metadata.generation
                )
        except InvalidSpec as error:
            scene.standing.fault = status.invalid(error)
        if made is None:
            scene.children = []
            return False
        scene.children.append(
            Child(shape=scene.shape, name=live.name, state=state, was=made, definition=made, live=live)
        )
    for child in scene.children:
        if scene.shape is PIPELINE and child.state in (State.PROMOTED, State.TRIAL):
            draining.note_ingestion(scene, child)
        if child.state is State.PROMOTED and child is not scene.newest(State.PROMOTED):
            child.retire(Retirement.SUCCEEDED, scene.now, "its successor is promoted")
        elif child.state is State.TRIAL and child is not scene.newest(State.TRIAL):
            child.give_way(scene.now)
    return True


def _choose_buffers(scene: Scene) -> None:
    if scene.shape is PIPELINE and scene.order:
        choice = buffers.choose(scene, scene.order.isb_rollout)
        if isinstance(choice, str):
            scene.isb = choice
            return
        scene.order = None
        if choice.transient:
            scene.standing.pending = choice
        else:
            scene.standing.fault = choice


def _advance(scene: Scene) -> None:
    promoted, trial = scene.newest(State.PROMOTED), scene.newest(State.TRIAL)
    if promoted is None:
        if trial:
            trial.retire(Retirement.DISCONTINUED, scene.now, "the child that it would replace is gone")
        elif scene.order:
            scene.conceive(scene.order, State.PROMOTED, "the rollout has none in service")
        scene.standing.pending = scene.standing.pending or Cause(
            "Creating", "Nothing runs yet.", transient=True
        )
        progressive.close_record(scene, None)
        return
    finding = crashes.examine(scene, promoted, READY)
    scene.standing.health = health.of(scene, promoted, finding.cause)
    waits_to_drain = False
    if not (trial and progressive.pursue(scene, trial, promoted)):
        progressive.release(scene, promoted)
        progressive.close_record(scene, promoted)
        waits_to_drain = _update(scene, promoted)
    if scene.shape is ISB_SERVICE:
        if not waits_to_drain:
            changed = Cause("Updating", f"{promoted.title} is updated.", transient=True)
            unsettled = (
                changed
                if promoted.definition != promoted.was or scene.newborn
                else scene.standing.health.cause
            )
            pausing.hold_request(scene, scene.standing, unsettled)
        return
    if scene.shape is PIPELINE and promoted.state is State.PROMOTED:
        draining.steer(scene, promoted, waits_to_drain)
    draining.pace_resume(scene, promoted)
    draining.report_pause(scene, promoted)


def _update(scene: Scene, promoted: Child) -> bool:
    """Brings the promoted child to the spec. True if that waits for a drain."""
    order, wanted = scene.order, scene.wanted_as(promoted.name)
    if order is None or wanted is None or wanted == promoted.definition:
        return False
    risk = definition.risk_between(
        scene.shape, promoted.definition, wanted, scene.config.rules[scene.shape.config_key]
    )
    strategy = strategy_for(risk, scene.config.preference)
    if scene.stored.get("upgradeInProgress") == Strategy.PAUSE_AND_DRAIN and risk >= Risk.DATA_LOSS:
        strategy = Strategy.PAUSE_AND_DRAIN
    if strategy is Strategy.PROGRESSIVE:
        progressive.begin(scene, order, promoted)
    elif strategy is Strategy.PAUSE_AND_DRAIN and not _is_drained(scene, promoted, wanted, risk):
        return True
    else:
        _apply(
            scene, order, promoted, wanted, recreate=risk is Risk.RECREATE and scene.shape is not MONO_VERTEX
        )
    return False


def _is_drained(scene: Scene, promoted: Child, wanted: Definition, risk: Risk) -> bool:
    if scene.shape is PIPELINE:
        return draining.is_drained_for(scene, promoted, wanted)
    if scene.shape is MONO_VERTEX:  # It has no buffers.
        return True
    # One that is recreated stays for as long as it is used.
    if risk is not Risk.RECREATE and pausing.awaits_bystanders(scene, scene.standing, promoted.name):
        return False
    users = [
        pair for pair in pausing.in_service(scene) if (pair[0].spec or {}).get(ISB_FIELD) == promoted.name
    ]
    return pausing.request(scene, scene.standing, users)


def _apply(scene: Scene, order: Order, promoted: Child, wanted: Definition, recreate: bool) -> None:
    scene.standing.pending = Cause("Updating", f"{promoted.title} is updated.", transient=True)
    if not recreate:
        promoted.definition, promoted.why = wanted, "the spec changed"
    elif scene.shape is ISB_SERVICE:  # The next pass retires the old one, which stays while it is used.
        scene.conceive(order, State.PROMOTED, "the change cannot be made in place")
    else:
        promoted.retire(Retirement.RECREATED, scene.now, "the change cannot be made in place")


def _conclude(scene: Scene) -> Plan:
    subject, shape, standing = scene.subject, scene.shape, scene.standing
    changes: list[Change] = [each for child in scene.children if (each := child.change(subject.name))]
    if scene.newborn:
        # Not strict: people's specs have fields that Numaflow drops, and Numaplane lets them pass.
        wanted = scene.newborn.wanted(subject.name)
        changes.append(mirror.create(wanted, shape.rollout, subject, scene.newborn.why, strict=False))
    if scene.config.fault is None:
        changes += (
            each for child in scene.children if not child.deletion for each in riders.changes(scene, child)
        )
    standing.fields["nameCount"] = scene.next_number
    if promoted := next(
        (each for each in reversed(scene.children) if state_of(each.live) is State.PROMOTED), None
    ):
        standing.fields["riders"] = records.riders_of(promoted.was)
        if shape is MONO_VERTEX:
            selector = f"{labels.COMPONENT}={shape.component},{shape.pod_label}={promoted.name}"
            standing.fields["promotedPodSelector"] = selector
    new = status.compose(scene.observed, standing)
    warning = status.new_warning(scene.stored, new, standing)
    changes += scene.side_changes
    first = []
    if changes and any(new.get(name) != scene.stored.get(name) for name in (progress.FIELD, "nameCount")):
        # A trial's record is stored before anything is done about it, and a name before it is set free.
        write = write_status(shape.rollout, subject, new, why=warning.summary if warning else "")
        first = [replace(write, event=("Warning", warning.reason) if warning else None)] if write else []
    urgent = status.is_urgent(scene.stored, new) or new.get(progress.FIELD) != scene.stored.get(
        progress.FIELD
    )
    return Plan([first, changes], new, urgent, scene.asks, scene.wake_at, scene.missing_apis, warning)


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
