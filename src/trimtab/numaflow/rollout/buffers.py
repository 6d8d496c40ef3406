"""Which InterStepBufferService a PipelineRollout's next Pipeline should use."""

from trimtab.model.text import clean
from trimtab.numaflow.api.crds import ISB_ROLLOUT
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import ISB_SERVICE
from trimtab.numaflow.labels import State
from trimtab.numaflow.rollout.context import RolloutContext, age_rank, state_of
from trimtab.numaflow.rollout.health import is_usable
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason


def choose(ctx: RolloutContext, rollout_name: str) -> str | Cause:
    """That rollout's trial, else its promoted child. A pipeline moves only onto one that works."""
    rollout = next(
        (each for each in ctx.observed.secondary_objects(ISB_ROLLOUT) if each.name == rollout_name), None
    )
    if rollout is None:
        summary = f"There is no ISBServiceRollout {clean(rollout_name, 100)} in this namespace."
        return Cause(
            Reason.ISB_SERVICE_MISSING, summary, f"Create it, or correct spec.pipeline.spec.{ISB_FIELD}."
        )
    in_use = {each.was.isb for each in ctx.children if each.state in (State.PROMOTED, State.TRIAL)}
    services = [
        each
        for each in ctx.observed.secondary_objects(ISB_SERVICE)
        if each.is_owned_by(rollout) and not each.terminating
    ]
    next_number = rollout.stored_status().get("nameCount", 0)
    for state in (State.TRIAL, State.PROMOTED):
        alike = (each for each in services if state_of(each) is state)
        newest = max(alike, key=lambda each: age_rank(each, next_number), default=None)
        if newest and (newest.name in in_use or is_usable(newest)):
            return newest.name
    summary = f"ISBServiceRollout {rollout.name} has no working InterStepBufferService yet."
    return Cause(Reason.WAITING_FOR_ISB_SERVICE, summary, "If that lasts, its own status says why.")
