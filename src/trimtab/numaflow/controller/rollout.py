"""NumaflowControllerRollout: changes its NumaflowController, with pipelines drained if need be."""

from dataclasses import replace

import msgspec

from trimtab.model import Custom, InvalidSpec, Json, seconds
from trimtab.numaflow import config, finalizer, labels, pausing, status
from trimtab.numaflow.api import crds
from trimtab.numaflow.api.crds import CONTROLLER, CONTROLLER_ROLLOUT, RolloutStatus
from trimtab.numaflow.controller.installation import read_spec
from trimtab.numaflow.risk import Risk, Strategy, risk_of, strategy_for
from trimtab.numaflow.status import HEALTHY, Health, NumaflowContext
from trimtab.planning import UP_TO_DATE, Cause, Context, Observed, Reason, dependents
from trimtab.planning.plan import Change, Create, Patch, Plan, merge_patch
from trimtab.planning.status import read

DOWN_SECONDS = 120
"""A controller that is unready for less may only be restarting."""


def plan(observed: Observed) -> Plan:
    subject, child = observed.subject, dependents.find(observed, CONTROLLER, observed.subject.name)
    if subject.terminating:
        return _finalize(observed, child)
    if blocked := status.report_missing_api(observed):
        return blocked
    ctx = NumaflowContext(observed=observed, stored=read(subject, crds.ControllerRolloutStatus))
    ctx.health, change = _health(child) if child else None, None
    try:
        spec = read_spec((msgspec.json.decode(subject.spec) or {}).get("controller"), "spec.controller")
        wanted = {"version": spec.version} | ({"instanceID": spec.instance_id} if spec.instance_id else {})
        change = _create(subject, wanted) if child is None else _update(ctx, child, wanted)
    except InvalidSpec as error:
        ctx.fault = status.invalid(error)
    if ctx.upgrade is not Strategy.PAUSE_AND_DRAIN:
        # A version that cannot be applied leaves the old controller running, so nothing need stay paused.
        pausing.hold_request(ctx, ctx.health.cause if ctx.health and not ctx.fault else None)
    return ctx.finish([finalizer.add(CONTROLLER_ROLLOUT, subject), [change] if change else []])


def _create(subject: Custom, spec: Json) -> Create:
    content = {"metadata": {"labels": {labels.PARENT: subject.name}}, "spec": spec}
    body = dependents.manifest(CONTROLLER, subject.name, CONTROLLER_ROLLOUT, subject, content)
    return Create(resource=CONTROLLER, body=body, noun=CONTROLLER.kind, why="the rollout has none")


def _update(ctx: NumaflowContext[RolloutStatus], child: Custom, wanted: Json) -> Change | None:
    present, theirs = msgspec.json.decode(child.spec) or {}, read(child, RolloutStatus)
    if present == wanted:
        if not child.has_unseen_spec and theirs.phase == "Failed":
            ctx.fault = theirs.cause(UP_TO_DATE) or Cause(Reason.CHILD_FAILED, theirs.message)
        return None
    configured = config.read(ctx.observed)
    if configured.fault:
        ctx.fault = configured.fault
        return None
    risk = risk_of(present, wanted, configured.rules["numaflowcontroller"])
    drains = strategy_for(risk, configured.preference) is Strategy.PAUSE_AND_DRAIN
    drains |= risk >= Risk.DATA_LOSS and pausing.is_requesting(ctx.subject)
    # With no controller that works, no pipeline can drain, and this change may be the fix.
    if drains and not _is_down(ctx, child, theirs) and not pausing.request(ctx, pausing.pipelines(ctx)):
        return None
    ctx.pending = Cause(Reason.UPDATING, f"{CONTROLLER.kind} {child.name} is updated.")
    changes, noun, why = {"spec": merge_patch(present, wanted)}, CONTROLLER.kind, "the spec changed"
    return Patch(resource=CONTROLLER, target=child, changes=changes, if_unchanged=True, noun=noun, why=why)


def _is_down(ctx: Context, child: Custom, theirs: RolloutStatus) -> bool:
    healthy = theirs.condition(HEALTHY)
    since = seconds(healthy.last_transition_time) if healthy else child.created_at
    return not theirs.holds(HEALTHY) and ctx.due_or_wake(since + DOWN_SECONDS)


def _health(child: Custom) -> Health:
    theirs = read(child, RolloutStatus)
    if not (cause := theirs.cause(HEALTHY)) or child.has_unseen_spec or theirs.phase == "Pending":
        cause = Cause(Reason.PROGRESSING, f"{CONTROLLER.kind} {child.name} is applied.")
    elif theirs.holds(HEALTHY):
        return Health()
    return Health(replace(cause, transient=cause.reason is Reason.PROGRESSING), False, cause.reason)


def _finalize(observed: Observed, child: Custom | None) -> Plan:
    """Waits for the other rollouts, since only Numaflow's controller can finish deleting their children."""
    kinds = (crds.PIPELINE_ROLLOUT, crds.ISB_ROLLOUT)
    awaited = [f"{kind.kind} {each.name}" for kind in kinds for each in observed.secondary_objects(kind)]
    changes, event = {"metadata": {"ownerReferences": None}}, ("Warning", "LeftRunning")
    why = "it is left running for the rollouts that still need it"
    keep = [Patch(resource=CONTROLLER, target=child, changes=changes, why=why, event=event)] if child else []
    return finalizer.finalize(observed, CONTROLLER_ROLLOUT, sorted(awaited), on_timeout=keep)
