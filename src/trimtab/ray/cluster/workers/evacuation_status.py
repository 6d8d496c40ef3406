"""The condition that says what becomes of the workers on nodes that are going. The first fault is shown."""

from collections.abc import Sequence
from dataclasses import replace

from trimtab.model import Pod, seconds, some
from trimtab.planning import Cause, Reason
from trimtab.ray.cluster.annotations import DRAIN, DRAIN_TIMEOUT
from trimtab.ray.cluster.context import ClusterContext, Replica, successor_key
from trimtab.ray.cluster.pods.diagnosis import diagnose
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.workers.node_notices import Notice

MAINTENANCE = "NodeMaintenance"
JOIN_SECONDS = 120

Move = tuple[Replica, Notice]


def report(ctx: ClusterContext) -> None:
    """Adds the condition. A refused successor is named there, and not in Ready: the cluster still works."""
    refusals = (ctx.observed.backoffs.get(successor_key(group)) for group in ctx.cluster.workers)
    refused = [each.cause for each in refusals if each]
    ctx.causes = [cause for cause in ctx.causes if cause not in refused]
    if ctx.evacuations:
        ctx.report(MAINTENANCE, min(ctx.evacuations, key=lambda cause: cause.transient))


def note_progress(ctx: ClusterContext, group: WorkerGroup, moves: Sequence[Move], pace: str) -> None:
    summary = f"Workers of group {group.name} are being moved {pace}, because {moves[0][1].why}."
    _note(ctx, Cause(Reason.EVACUATING, f"{summary} Still to move: {_names(moves)}."), moves[0])


def note_no_consent(ctx: ClusterContext, moves: Sequence[Move]) -> None:
    owner = "RayService" if ctx.cluster.origin == "RayService" else "RayCluster"
    summary = f"Pod {_names(moves)} goes on taking work although {moves[0][1].why}."
    advice = f"To have workers drained and moved, annotate the {owner} with {DRAIN_TIMEOUT.key}=5m."
    _note(ctx, Cause(Reason.DRAIN_NOT_ENABLED, summary, advice), moves[0])


def note_protected(ctx: ClusterContext, move: Move, pod: Pod, annotation: str) -> None:
    summary = f"Pod {pod.name} stays although {move[1].why}: it has the annotation {annotation}."
    advice = "Remove that annotation from the pod when it may be moved."
    _note(ctx, Cause(Reason.WORKER_PROTECTED, summary, advice, pod=pod.name), move)


def note_overdue(ctx: ClusterContext, draining: Sequence[Replica], waiting: int) -> None:
    """Nothing of ours ends an evacuation's drain, so one that outlasts its deadline needs a person."""
    for pod in (pod for replica in draining for pod in replica if not ctx.is_leaving(pod)):
        record = DRAIN.read(pod)
        if record and not record.firm and not pod.ended and ctx.due_or_wake(record.deadline):
            summary = f"Pod {pod.name} is past its time to drain, and waits for its tasks or actors to end."
            summary += f" Replicas that have yet to move: {waiting}." if waiting else ""
            advice = "Stop the actors or Serve replicas on it, or delete the pod to end its work now."
            node = pod.spec.node_name
            ctx.evacuations.append(Cause(Reason.EVACUATION_STALLED, summary, advice, pod=pod.name, node=node))
            return


def note_obstacle(ctx: ClusterContext, group: WorkerGroup, move: Move, pods: Sequence[Pod]) -> None:
    """Says why the pods that a move waits for do not start, unless they only need time."""
    verdicts = ctx.inventory.verdicts
    diagnosis = diagnose(ctx.observed, ctx.head, [pod for pod in pods if pod.uid not in verdicts])
    ctx.include(diagnosis)
    refusal = ctx.observed.backoff(successor_key(group), group.fingerprint)
    silent = next((verdicts[pod.uid].cause for pod in pods if pod.uid in verdicts), None)
    cause = refusal.cause if refusal else silent or diagnosis.cause
    if cause and cause.reason != Reason.PODS_STARTING:
        note_blocked(ctx, move, cause)
    elif ctx.cluster.origin == "RayService" and _should_have_joined(ctx, pods):
        # Such a worker is rightly unready until it gets a Serve replica, so the diagnosis sees no fault.
        summary = f"Ray's dashboard does not list pod {some([pod.name for pod in pods])}, or does not answer."
        advice = "Read the pod's log, and check that the operator can reach the dashboard."
        note_blocked(ctx, move, Cause(Reason.NO_SUCCESSOR, summary, advice))


def _should_have_joined(ctx: ClusterContext, pods: Sequence[Pod]) -> bool:
    states = (pod.main_container.state.running for pod in pods if pod.main_container)
    starts = [seconds(running.started_at) for running in states if running]
    return 0 < len(starts) == len(pods) and ctx.due_or_wake(max(starts) + JOIN_SECONDS)


def note_no_size(ctx: ClusterContext, group: WorkerGroup, move: Move) -> None:
    """Under autoscaling a group keeps its workers when somebody resets `replicas`."""
    field = f"{group.path}.replicas"
    summary, advice = f"Group {group.name} asks for no worker.", f"Set {field} to its number of workers."
    note_blocked(ctx, move, Cause(Reason.NO_SUCCESSOR, summary, advice, field=field))


def note_blocked(ctx: ClusterContext, move: Move, cause: Cause) -> None:
    summary = f"Pod {_names([move])} stays until it has a successor, although {move[1].why}. {cause.summary}"
    _note(ctx, replace(cause, reason=Reason.NO_SUCCESSOR, summary=summary, transient=False), move)


def _note(ctx: ClusterContext, cause: Cause, move: Move) -> None:
    replica, notice = move
    ctx.evacuations.append(replace(cause, pod=cause.pod or replica[0].name, node=notice.node.name))


def _names(moves: Sequence[Move]) -> str:
    return some([pod.name for replica, _ in moves for pod in replica])
