"""Removes pods that are lost or have ended: at once, unless their replacements keep dying early."""

from collections.abc import Sequence

from trimtab.model import POD, Pod, seconds
from trimtab.planning import Cause, Reason
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import CountRepair, Delete
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.pods.diagnosis import post_mortem
from trimtab.ray.cluster.spec import HEAD_PATH, Group

SHORT_LIFE_SECONDS = 120
FREE_REPLACEMENTS = 1


def early_deaths(ctx: ClusterContext, group: Group) -> Backoff | None:
    """The record of the group's pods that died soon after they started, if any did."""
    return ctx.observed.backoff(_retry_key(group), group.fingerprint)


def remove_dead(ctx: ClusterContext, group: Group, dead: Sequence[Pod]) -> None:
    """Removes a group's dead pods. One that is not removed yet keeps its place, and its log can be read."""
    early = []
    for pod in dead:
        if _died_early(ctx, pod):
            early.append(pod)
        elif cause := _find_cause_of_death(ctx, pod):
            _remove(ctx, pod, cause)
    # A group's pods fail alike, so one log is enough.
    cause = _find_cause_of_death(ctx, early[0]) if early else None
    if cause and not ctx.is_backing_off(_retry_key(group), group.fingerprint):
        for pod in early:
            _remove(ctx, pod, cause)
        ctx.removals.append(CountRepair(_retry_key(group), cause, group.fingerprint, FREE_REPLACEMENTS))


def force_out_lost(ctx: ClusterContext) -> None:
    """Force-deletes lost pods. That stops no process, so a fault-tolerant head must be proven dead."""
    for pod in ctx.inventory.pods:
        verdict = ctx.inventory.verdicts.get(pod.uid)
        if verdict is None or not verdict.lost or not pod.terminating:
            continue
        needs_proof = ctx.cluster.fault_tolerant and pod in ctx.inventory.heads
        if pod.metadata.deletion_grace_period_seconds and (verdict.proven or not needs_proof):
            ctx.recheck(verdict.recheck)
            why = "its node cannot confirm the deletion"
            ctx.removals.append(Delete(resource=POD, target=pod, force=True, why=why, blocking=False))


def _retry_key(group: Group) -> str:
    return "short-lived/head" if group.path == HEAD_PATH else f"short-lived/workers/{group.name}"


def _find_cause_of_death(ctx: ClusterContext, pod: Pod) -> Cause | None:
    """Reports why a pod died. None while its log is being read."""
    cause: Cause | None
    if verdict := ctx.inventory.verdicts.get(pod.uid):
        ended = Cause(Reason.POD_ENDED, f"Pod {pod.name} has ended.", pod=pod.name)
        cause = verdict.cause if verdict.lost else ended
    else:
        diagnosis = post_mortem(ctx.observed, pod)
        ctx.include(diagnosis)
        cause = diagnosis.cause
    ctx.causes += filter(None, [cause])
    return cause


def _remove(ctx: ClusterContext, pod: Pod, cause: Cause) -> None:
    if ctx.inventory.is_lost(pod):
        ctx.recheck(ctx.inventory.verdicts[pod.uid].recheck)
    ctx.remove(pod, cause.summary)


def _died_early(ctx: ClusterContext, pod: Pod) -> bool:
    main = pod.main_container
    if not pod.ended:
        # A node's loss is no fault of the pod's, unless its template pins it to a node that is not there.
        return main is None and ctx.now - pod.created_at < SHORT_LIFE_SECONDS
    stop = main.state.terminated if main else None
    if stop is None or stop.started_at is None:
        # An eviction may leave no times. Readiness last changed at the end, and is not moved by our waiting.
        readiness = pod.condition("Ready")
        ended_at = seconds(readiness.last_transition_time) if readiness else 0
        return ended_at - pod.created_at < SHORT_LIFE_SECONDS
    return seconds(stop.finished_at) - seconds(stop.started_at) < SHORT_LIFE_SECONDS
