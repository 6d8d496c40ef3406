"""Suspension: Suspending, then no pods, then Suspended. Once begun, it runs to its end."""

from enum import Enum, auto

from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.planning.status import Condition
from trimtab.ray.cluster.context import ClusterContext

SUSPENDING, SUSPENDED = "RayClusterSuspending", "RayClusterSuspended"


class Phase(Enum):
    ACTIVE = auto()
    SUSPENDING = auto()
    SUSPENDED = auto()


def phase_of(ctx: ClusterContext) -> Phase:
    stored, wish = ctx.cluster.subject.stored_status(), ctx.cluster.spec.suspend
    if ctx.observed.paused:
        wish = None  # Status is the record of intent, and a pause must commit to nothing.
    was_suspended = conditions.holds(stored, SUSPENDED)
    if not (wish or conditions.holds(stored, SUSPENDING) or (was_suspended and wish is None)):
        return Phase.ACTIVE
    remaining = (pod for pod in ctx.inventory.pods if not (pod.terminating and ctx.inventory.is_lost(pod)))
    return Phase.SUSPENDING if any(remaining) else Phase.SUSPENDED


def remove_all_pods(ctx: ClusterContext, phase: Phase) -> None:
    for pod in ctx.inventory.pods:
        ctx.remove(pod, "the cluster is suspended")
    if phase is Phase.SUSPENDED:
        ctx.causes.append(Cause(Reason.SUSPENDED, "The cluster is suspended.", "Set spec.suspend to false."))
    else:
        ctx.causes.append(Cause(Reason.SUSPENDING, "The cluster's pods are being removed."))


def conditions_for(phase: Phase) -> list[Condition]:
    return [
        Condition(SUSPENDING, phase is Phase.SUSPENDING, SUSPENDING),
        Condition(SUSPENDED, phase is Phase.SUSPENDED, SUSPENDED),
    ]
