"""NumaflowControllerRollout: changes its NumaflowController, with pipelines drained if need be."""

import msgspec

from trimtab.model.core import Custom
from trimtab.model.meta import Json, moment
from trimtab.model.validation import InvalidSpec
from trimtab.numaflow import config, labels, lifetime, pausing, status
from trimtab.numaflow.api.crds import CONTROLLER, CONTROLLER_ROLLOUT, ISB_ROLLOUT, PIPELINE_ROLLOUT
from trimtab.numaflow.controller.installation import read_spec
from trimtab.numaflow.risk import Risk, Strategy, risk_of, strategy_for
from trimtab.numaflow.status import HEALTHY, Health, Standing
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.conditions import unready
from trimtab.planning.context import Context
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Change, Create, Patch, Plan, merge_patch
from trimtab.planning.reasons import Reason

DOWN_SECONDS = 120
"""A controller that is unready for less may only be restarting."""


def plan(observed: Observed) -> Plan:
    subject, stored = observed.subject, observed.subject.stored_status()
    child = next((each for each in observed.owned(CONTROLLER) if each.name == subject.name), None)
    if subject.terminating:
        return _farewell(observed, child)
    if blindness := status.blindness(observed):
        return Plan(status=unready(stored, blindness, subject.metadata.generation, observed.now))
    ctx, standing = Context(observed=observed), Standing(health=_health(child) if child else None)
    change = None
    try:
        spec = read_spec((msgspec.json.decode(subject.spec) or {}).get("controller"), "spec.controller")
        wanted = {"version": spec.version} | ({"instanceID": spec.instance_id} if spec.instance_id else {})
        change = _create(subject, wanted) if child is None else _update(ctx, standing, child, wanted)
    except InvalidSpec as error:
        standing.fault = status.invalid(error)
    if standing.strategy is not Strategy.PAUSE_AND_DRAIN:
        # A version that cannot be applied leaves the old controller running, so nothing need stay paused.
        rolling = standing.health.cause if standing.health and not standing.fault else None
        pausing.hold_request(ctx, standing, rolling)
    new = status.compose(observed, standing)
    stages = [lifetime.claim(CONTROLLER_ROLLOUT, subject), [change] if change else []]
    warning = status.new_warning(stored, new, standing)
    return Plan(stages, new, status.is_urgent(stored, new), wake_at=ctx.wake_at, warning=warning)


def _create(subject: Custom, spec: Json) -> Create:
    metadata = {
        "name": subject.name,
        "namespace": subject.metadata.namespace,
        "labels": {labels.PARENT: subject.name},
        "ownerReferences": [CONTROLLER_ROLLOUT.owner_reference(subject)],
    }
    body = {"apiVersion": CONTROLLER.api_version, "kind": CONTROLLER.kind, "metadata": metadata, "spec": spec}
    return Create(resource=CONTROLLER, body=body, noun=CONTROLLER.kind, why="the rollout has none")


def _update(ctx: Context, standing: Standing, child: Custom, wanted: Json) -> Change | None:
    present, theirs = msgspec.json.decode(child.spec) or {}, child.stored_status()
    if present == wanted:
        if _is_current(child) and theirs.get("phase") == "Failed":
            standing.fault = conditions.cause_in(conditions.find(theirs, status.UP_TO_DATE) or theirs)
        return None
    configured = config.read(ctx.observed)
    if configured.fault:
        standing.fault = configured.fault
        return None
    risk = risk_of(present, wanted, configured.rules["numaflowcontroller"])
    drains = strategy_for(risk, configured.preference) is Strategy.PAUSE_AND_DRAIN
    drains |= risk >= Risk.DATA_LOSS and pausing.is_requesting(ctx.observed.subject)
    # With no controller that works, no pipeline can drain, and this change may be the cure.
    if drains and not _is_down(ctx, child) and not pausing.request(ctx, standing, pausing.in_service(ctx)):
        return None
    standing.pending = Cause(Reason.UPDATING, f"{CONTROLLER.kind} {child.name} is updated.")
    changes = {"spec": merge_patch(present, wanted)}
    return Patch(
        resource=CONTROLLER,
        target=child,
        changes=changes,
        if_unchanged=True,
        noun=CONTROLLER.kind,
        why="the spec changed",
    )


def _is_down(ctx: Context, child: Custom) -> bool:
    healthy = conditions.find(child.stored_status(), HEALTHY) or {}
    since = moment(healthy.get("lastTransitionTime")) or child.created_at
    return healthy.get("status") != "True" and ctx.wait_until(since + DOWN_SECONDS)


def _is_current(child: Custom) -> bool:
    return child.stored_status().get("observedGeneration") == child.metadata.generation


def _health(child: Custom) -> Health:
    theirs = child.stored_status()
    healthy = conditions.find(theirs, HEALTHY)
    if not healthy or not _is_current(child) or theirs.get("phase") == "Pending":
        return Health(
            Cause(Reason.PROGRESSING, f"{CONTROLLER.kind} {child.name} is applied."),
            False,
            "Progressing",
        )
    if healthy["status"] == "True":
        return Health()
    cause = conditions.cause_in(healthy)
    return Health(
        Cause(cause.reason, cause.summary, cause.advice, cause.reason == Reason.PROGRESSING),
        False,
        cause.reason,
    )


def _farewell(observed: Observed, child: Custom | None) -> Plan:
    """Only Numaflow's controller can finish deleting pipelines and ISB services, so it outlasts them."""
    kinds = (PIPELINE_ROLLOUT, ISB_ROLLOUT)
    awaited = sorted(
        f"{kind.kind} {each.name}" for kind in kinds for each in observed.secondary_objects(kind)
    )
    changes, why = (
        {"metadata": {"ownerReferences": None}},
        "it is left running for the rollouts that still need it",
    )
    orphan = (
        [Patch(resource=CONTROLLER, target=child, changes=changes, why=why, event=("Warning", "LeftRunning"))]
        if child
        else []
    )
    return lifetime.farewell(observed, CONTROLLER_ROLLOUT, awaited, failing_that=orphan)
