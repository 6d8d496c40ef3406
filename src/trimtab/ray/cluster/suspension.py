"""Suspension: Suspending, then no pods, then Suspended. Once begun, it runs to its end."""

from enum import Enum, auto

from trimtab.model import conditions
from trimtab.model.conditions import Cause, Condition
from trimtab.ray.cluster.work import Work

SUSPENDING, SUSPENDED = "RayClusterSuspending", "RayClusterSuspended"


class Phase(Enum):
    ACTIVE = auto()
    SUSPENDING = auto()
    SUSPENDED = auto()


def phase_of(work: Work) -> Phase:
    stored, wish = work.cluster.subject.stored_status(), work.cluster.spec.suspend
    if work.observed.paused:
        wish = None  # Status is the record of intent, and a pause must commit to nothing.
    was_suspended = conditions.holds(stored, SUSPENDED)
    if not (wish or conditions.holds(stored, SUSPENDING) or (was_suspended and wish is None)):
        return Phase.ACTIVE
    remaining = (pod for pod in work.census.pods if not (pod.terminating and work.census.is_lost(pod)))
    return Phase.SUSPENDING if any(remaining) else Phase.SUSPENDED


def remove_all_pods(work: Work, phase: Phase) -> None:
    for pod in work.census.pods:
        work.remove(pod, "the cluster is suspended")
    if phase is Phase.SUSPENDED:
        work.causes.append(Cause("Suspended", "The cluster is suspended.", "Set spec.suspend to false."))
    else:
        work.causes.append(Cause("Suspending", "The cluster's pods are being removed.", transient=True))


def conditions_for(phase: Phase) -> list[Condition]:
    return [
        Condition(SUSPENDING, phase is Phase.SUSPENDING, SUSPENDING),
        Condition(SUSPENDED, phase is Phase.SUSPENDED, SUSPENDED),
    ]
