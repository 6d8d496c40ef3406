"""The condition that says what becomes of the pods on nodes that are going. The first fault is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from trimtab.model import Custom, Pod, clean, seconds, some, timestamp
from trimtab.model.text import pods_named, sentence
from trimtab.planning import Cause, Reason, mistakes
from trimtab.ray import labels
from trimtab.ray.cluster.annotations import DISRUPTION_BUDGET, DRAIN, DRAIN_TIMEOUT
from trimtab.ray.cluster.context import ClusterContext, Replica, successor_key
from trimtab.ray.cluster.pods.diagnosis import diagnose
from trimtab.ray.cluster.spec import Cluster, WorkerGroup
from trimtab.ray.cluster.workers import node_notices
from trimtab.ray.cluster.workers.node_notices import Notice, Protection

MAINTENANCE = "NodeMaintenance"
JOIN_SECONDS = 120

Move = tuple[Replica, Notice]


def report(ctx: ClusterContext) -> None:
    """Adds the condition. A refused successor is named there, and not in Ready: the cluster still works."""
    refusals = (ctx.observed.backoffs.get(successor_key(group)) for group in ctx.cluster.workers)
    refused = [each.cause for each in refusals if each]
    ctx.causes = [cause for cause in ctx.causes if cause not in refused]
    if causes := [*_stranded(ctx), *ctx.evacuations]:
        ctx.report(MAINTENANCE, min(causes, key=lambda cause: cause.transient))


def _stranded(ctx: ClusterContext) -> Iterator[Cause]:
    """The pods that nothing will move, although their machine will surely go."""
    if ctx.head and (notice := _termination_of(ctx, ctx.head)):
        summary = f"Head pod {ctx.head.name} will end, because {notice.why}. A head cannot be moved."
        advice = "Save the cluster's work now. In future, keep the head off spot nodes with a nodeSelector."
        yield Cause(Reason.NODE_TERMINATING, summary, advice, pod=ctx.head.name, node=notice.node.name)
    for pod, group in ctx.grouped_workers:
        if (notice := _termination_of(ctx, pod)) is None or DRAIN.read(pod):
            continue
        heeded = node_notices.notice_for(ctx, group, [pod])
        if heeded and (node_notices.is_certain(heeded) or node_notices.has_consent(ctx.cluster, heeded)):
            continue
        summary = (
            f"Pod {pod.name} will end, because {notice.why}. "
            "It is not drained, since its replacement could land on the same node."
        )
        advice = (
            f"Save its work now. To have it drained, {group.path}.template must neither tolerate that taint "
            "nor set nodeName, and the taint's effect must be NoSchedule or NoExecute."
        )
        yield Cause(Reason.NODE_TERMINATING, summary, advice, pod=pod.name, node=notice.node.name)


def _termination_of(ctx: ClusterContext, pod: Pod) -> Notice | None:
    node = (ctx.observed.nodes or {}).get(pod.spec.node_name)
    notice = node_notices.termination_of(node) if node else None
    return notice if notice and _is_there(ctx, pod) else None


def _is_there(ctx: ClusterContext, pod: Pod) -> bool:
    """A pod that has ended, or whose node is silent, is for `Ready` to report."""
    return not (ctx.is_leaving(pod) or pod.ended or ctx.inventory.any_suspect([pod]))


def note_progress(ctx: ClusterContext, group: WorkerGroup, moves: Sequence[Move], pace: str) -> None:
    summary = f"Workers of group {group.name} are being moved {pace}, because {moves[0][1].why}."
    _note(ctx, Cause(Reason.EVACUATING, f"{summary} Still to move: {_names(moves)}."), moves[0])


def note_leaving(ctx: ClusterContext, draining: Sequence[Replica]) -> None:
    """A move goes on until the worker has left, even if its node has been uncordoned since."""
    records = ((pod, DRAIN.read(pod)) for replica in draining for pod in replica if _is_there(ctx, pod))
    if moving := [(pod, record) for pod, record in records if record and not record.firm]:
        (first, record), names = moving[0], [pod.name for pod, _ in moving]
        summary = sentence(f"{pods_named(names, 'leaves', 'leave')} when idle, because {clean(record.why)}.")
        ctx.evacuations.append(Cause(Reason.EVACUATING, summary, pod=first.name, node=first.spec.node_name))


def note_no_consent(ctx: ClusterContext, moves: Sequence[Move]) -> None:
    summary = sentence(f"{_pods(moves, 'goes', 'go')} on taking work although {moves[0][1].why}.")
    summary = " ".join([summary, *_failed_consents(ctx.subject)])
    command = f"kubectl annotate {_written_by_user(ctx.cluster)} {DRAIN_TIMEOUT.key}=5m --overwrite"
    advice = f"To have workers drained and moved, run `{command}`."
    _note(ctx, Cause(Reason.DRAIN_NOT_ENABLED, summary, advice), moves[0])


def _failed_consents(subject: Custom) -> Iterator[str]:
    """Names each annotation that a user may take for consent, and says why it is none."""
    if not DRAIN_TIMEOUT.read(subject):
        yield f"{DRAIN_TIMEOUT.key} is 0, which turns draining off."
    present = subject.metadata.annotations
    for setting in (DRAIN_TIMEOUT, DISRUPTION_BUDGET):
        if setting.key in present and not setting.is_set(subject):
            yield f"{setting.key} has a bad value, which is no consent."
        elif setting.key not in present and mistakes.has_misspelt(subject, setting.key):
            yield f"The name {setting.key} is misspelt, which is no consent."


def _written_by_user(cluster: Cluster) -> str:
    """The object that hands its settings down to the cluster, or else the cluster, as kubectl names it."""
    marks, kind, name = cluster.subject.metadata.labels, "RayCluster", cluster.name
    if cluster.origin != kind and labels.ORIGIN_NAME in marks:
        kind, name = cluster.origin, marks[labels.ORIGIN_NAME]
    if kind == "RayJob" and labels.CRON_JOB in marks:
        kind, name = "RayCronJob", marks[labels.CRON_JOB]
    return f"{kind.lower()} {name} -n {cluster.subject.key.namespace}"


def note_protected(ctx: ClusterContext, move: Move, protection: Protection) -> None:
    pod, annotation, until = protection
    stays = f"stays until {timestamp(until)}" if until else "stays"
    summary = f"Pod {pod.name} {stays} although {move[1].why}: it has the annotation {annotation}."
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
        summary = (
            f"Ray's dashboard does not list {pods_named([pod.name for pod in pods])}, or does not answer."
        )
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
    stays = _pods([move], "stays until it has", "stay until they have")
    summary = sentence(f"{stays} a successor, although {move[1].why}. {cause.summary}")
    _note(ctx, replace(cause, reason=Reason.NO_SUCCESSOR, summary=summary, transient=False), move)


def _note(ctx: ClusterContext, cause: Cause, move: Move) -> None:
    replica, notice = move
    ctx.evacuations.append(replace(cause, pod=cause.pod or replica[0].name, node=notice.node.name))


def _pods(moves: Sequence[Move], one: str, several: str) -> str:
    return pods_named([pod.name for replica, _ in moves for pod in replica], one, several)


def _names(moves: Sequence[Move]) -> str:
    return some([pod.name for replica, _ in moves for pod in replica])
