"""The Ready condition: the one cause, of all that are known, that a person should hear first."""

from collections.abc import Iterator
from datetime import datetime

from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.observed import PAUSE, Backoff
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, Condition
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.pods import dead_pods
from trimtab.ray.cluster.pods.diagnosis import diagnose


def failed_writes(ctx: ClusterContext) -> list[Backoff]:
    return ctx.observed.failed_writes


def ready_condition(ctx: ClusterContext) -> Condition:
    causes = [*ctx.causes, *(setback.cause for setback in failed_writes(ctx)), *_pod_causes(ctx)]
    if not causes:
        return Condition(READY, True, Reason.ALL_PODS_READY, "The head and every worker are ready.")
    faults = [cause for cause in causes if not cause.transient]
    if not faults and ctx.observed.paused:
        faults = [PAUSE]
    return Condition.because(READY, False, (faults or list(_earlier_deaths(ctx)) or causes)[0])


def _pod_causes(ctx: ClusterContext) -> Iterator[Cause]:
    """Also takes on the reads and the wake-up that the diagnosis asks for."""
    verdicts = ctx.inventory.verdicts
    head = ctx.head if ctx.head and ctx.inventory.is_alive(ctx.head) else None
    for pod in filter(None, (head, *ctx.workers)):
        if pod.uid in verdicts:
            yield verdicts[pod.uid].cause
    reachable = [pod for pod in ctx.workers if pod.uid not in verdicts]
    diagnosis = diagnose(ctx.observed, head if head and head.uid not in verdicts else None, reachable)
    ctx.requests += diagnosis.requests
    ctx.conditions += diagnosis.warnings
    ctx.wake(diagnosis.wake_at)
    if head is None:
        yield Cause(Reason.PODS_STARTING, "The head pod is being made.")
    if diagnosis.cause is not None:
        yield diagnosis.cause
    if ctx.new_workers or len(ctx.workers) < sum(each.replicas * each.hosts for each in ctx.cluster.workers):
        yield Cause(Reason.PODS_STARTING, "Worker pods are being made.")


def _earlier_deaths(ctx: ClusterContext) -> Iterator[Cause]:
    """While a dead pod's successor starts, that death is still the reason."""
    stored = conditions.find(ctx.cluster.subject.stored_status(), READY)
    since = datetime.fromisoformat(stored["lastTransitionTime"]).timestamp() if stored else 0
    for group in ctx.cluster.groups:
        setback = ctx.observed.backoff(dead_pods.strike_topic(group), group.fingerprint)
        # Ready turns false a moment after the death that causes it.
        if setback and setback.at > since - 2:
            yield setback.cause
