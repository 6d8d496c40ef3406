"""The Ready condition: the one cause, of all that are known, that a person should hear first."""

from collections.abc import Iterator
from datetime import datetime

from trimtab.model import conditions
from trimtab.model.conditions import READY, Cause, Condition
from trimtab.model.observed import PAUSE, Setback
from trimtab.ray.cluster import casualties
from trimtab.ray.cluster.diagnosis import diagnose
from trimtab.ray.cluster.work import Work


def failed_writes(work: Work) -> list[Setback]:
    return work.observed.failed_writes


def ready_condition(work: Work) -> Condition:
    causes = [*work.causes, *(setback.cause for setback in failed_writes(work)), *_pod_causes(work)]
    if not causes:
        return Condition(READY, True, "AllPodsReady", "The head and every worker are ready.")
    faults = [cause for cause in causes if not cause.transient]
    if not faults and work.observed.paused:
        faults = [PAUSE]
    return Condition.because(READY, False, (faults or list(_earlier_deaths(work)) or causes)[0])


def _pod_causes(work: Work) -> Iterator[Cause]:
    """Also takes on the reads and the wake-up that the diagnosis asks for."""
    verdicts = work.census.verdicts
    head = work.head if work.head and work.census.is_alive(work.head) else None
    for pod in filter(None, (head, *work.workers)):
        if pod.uid in verdicts:
            yield verdicts[pod.uid].cause
    reachable = [pod for pod in work.workers if pod.uid not in verdicts]
    diagnosis = diagnose(work.observed, head if head and head.uid not in verdicts else None, reachable)
    work.asks += diagnosis.asks
    work.conditions += diagnosis.warnings
    work.wake(diagnosis.wake_at)
    if head is None:
        yield Cause("PodsStarting", "The head pod is being made.", transient=True)
    if diagnosis.cause is not None:
        yield diagnosis.cause
    if work.new_workers or len(work.workers) < sum(
        each.replicas * each.hosts for each in work.cluster.workers
    ):
        yield Cause("PodsStarting", "Worker pods are being made.", transient=True)


def _earlier_deaths(work: Work) -> Iterator[Cause]:
    """While a dead pod's successor starts, that death is still the reason."""
    stored = conditions.find(work.cluster.subject.stored_status(), READY)
    since = datetime.fromisoformat(stored["lastTransitionTime"]).timestamp() if stored else 0
    for group in work.cluster.groups:
        setback = work.observed.setback(casualties.strike_topic(group), group.fingerprint)
        # Ready turns false a moment after the death that causes it.
        if setback and setback.at > since - 2:
            yield setback.cause
