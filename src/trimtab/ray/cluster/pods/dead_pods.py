"""Removes pods that are lost or have ended: at once, unless their successors keep dying young."""

from collections.abc import Sequence

from trimtab.model.meta import seconds
from trimtab.model.pod import POD, Pod
from trimtab.planning.cause import Cause
from trimtab.planning.plan import CountRepair, Delete
from trimtab.planning.reasons import Reason
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.pods.diagnosis import post_mortem
from trimtab.ray.cluster.spec import HEAD_PATH, Group

INFANCY_SECONDS = 120
FREE_STRIKES = 1


def strike_topic(group: Group) -> str:
    return "short-lived/head" if group.path == HEAD_PATH else f"short-lived/workers/{group.name}"


def clear_away(ctx: ClusterContext, group: Group, casualties: Sequence[Pod]) -> None:
    """A casualty that is not removed yet keeps its place, and its log stays there to be read."""
    young = []
    for pod in casualties:
        if _died_young(ctx, pod):
            young.append(pod)
        else:
            cause = _cause_of_death(ctx, pod)
            if cause is not None:
                _remove(ctx, pod, cause)
    # One log tells the story of a group whose pods all fail alike.
    if not young or (cause := _cause_of_death(ctx, young[0])) is None:
        return
    setback = ctx.observed.backoff(strike_topic(group), group.fingerprint)
    if setback and setback.retry_at > ctx.observed.now:
        ctx.wake(setback.retry_at)
        return
    for pod in young:
        _remove(ctx, pod, cause)
    ctx.removals.append(CountRepair(strike_topic(group), cause, group.fingerprint, FREE_STRIKES))


def force_out_lost(ctx: ClusterContext) -> None:
    """Removes the record of a lost pod, which stops no process. So a fault-tolerant head needs proof."""
    for pod in ctx.inventory.pods:
        verdict = ctx.inventory.verdicts.get(pod.uid)
        if verdict is None or not verdict.lost or not pod.terminating:
            continue
        needs_proof = ctx.cluster.fault_tolerant and pod in ctx.inventory.heads
        if pod.metadata.deletion_grace_period_seconds and (verdict.proven or not needs_proof):
            ctx.recheck(verdict.recheck)
            why = "its node cannot confirm the deletion"
            ctx.removals.append(Delete(resource=POD, target=pod, force=True, why=why, blocking=False))


def _cause_of_death(ctx: ClusterContext, pod: Pod) -> Cause | None:
    if verdict := ctx.inventory.verdicts.get(pod.uid):
        cause = verdict.cause if verdict.lost else Cause(Reason.POD_ENDED, f"Pod {pod.name} has ended.")
        ctx.causes.append(cause)
        return cause
    diagnosis = post_mortem(ctx.observed, pod)
    ctx.requests += diagnosis.requests
    ctx.wake(diagnosis.wake_at)
    if diagnosis.cause is not None:
        ctx.causes.append(diagnosis.cause)
    return diagnosis.cause


def _remove(ctx: ClusterContext, pod: Pod, cause: Cause) -> None:
    if ctx.inventory.is_lost(pod):
        ctx.recheck(ctx.inventory.verdicts[pod.uid].recheck)
    ctx.remove(pod, cause.summary)


def _died_young(ctx: ClusterContext, pod: Pod) -> bool:
    main = pod.main_container
    if not pod.ended:
        # A node's loss is no fault of the pod's, unless its template pins it to a node that is not there.
        return main is None and ctx.observed.now - pod.created_at < INFANCY_SECONDS
    stop = main.state.terminated if main else None
    if stop is None or stop.started_at is None:
        # An eviction may leave no times. Readiness last changed at the end, and is not moved by our waiting.
        readiness = pod.condition("Ready")
        ended_at = seconds(readiness.last_transition_time) if readiness else 0
        return ended_at - pod.created_at < INFANCY_SECONDS
    return seconds(stop.finished_at) - seconds(stop.started_at) < INFANCY_SECONDS
