"""Creates the pods that a worker group lacks.

A leaving pod does not count, except in the few cases in which a new worker waits for an old one to stop.
Even then, only a pod that can be expected to stop is waited for, and never past its grace period.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice

from trimtab.model import Json, Pod, name_suffix, seconds
from trimtab.ray import labels, names
from trimtab.ray.cluster.context import MAX_PODS_PER_PASS, ClusterContext, Replica, create_key
from trimtab.ray.cluster.pods import build
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.workers.node_notices import reason_to_move

NewPod = tuple[str, dict[str, str]]
"""A pod's name, and the labels that it does not share with its group."""


def index_of(replica: Replica) -> int:
    index = replica[0].metadata.labels.get(labels.REPLICA_INDEX, "")
    return int(index) if index.isdecimal() else -1


def missing_pods(
    ctx: ClusterContext, group: WorkerGroup, staying: Sequence[Replica], present: Sequence[Replica]
) -> Iterator[list[NewPod]]:
    """The pods to create, by replica. Draining replicas are `present`, so a group never exceeds its size."""
    for replica in staying:
        if len(replica) < group.hosts:
            yield hosts_to_add(ctx, group, replica)
    used = set(map(index_of, present))
    free = (index for index in count() if index not in used)
    for index in islice(free, max(group.replicas - len(present), 0)):
        suffix = name_suffix(f"{ctx.observed.seed:x}", group.name, index)
        if group.hosts == 1:
            yield [(_pod_name(ctx, group, suffix), {labels.REPLICA_INDEX: str(index)})]
        else:
            yield _hosts(ctx, group, f"{group.name[:57]}-{suffix}", index)


def _hosts(ctx: ClusterContext, group: WorkerGroup, replica_name: str, index: int) -> list[NewPod]:
    """A replica's pods. Their names follow from the replica's, so that none can be made twice."""
    shared = {labels.REPLICA_NAME: replica_name, labels.REPLICA_INDEX: str(index)}
    return [
        (_pod_name(ctx, group, name_suffix(replica_name, host)), shared | {labels.HOST_INDEX: str(host)})
        for host in range(group.hosts)
    ]


def hosts_to_add(ctx: ClusterContext, group: WorkerGroup, replica: Replica) -> list[NewPod]:
    present = {pod.metadata.labels.get(labels.HOST_INDEX) for pod in replica}
    hosts = _hosts(ctx, group, replica[0].metadata.labels[labels.REPLICA_NAME], index_of(replica))
    return [(name, own) for name, own in hosts if own[labels.HOST_INDEX] not in present]


def _pod_name(ctx: ClusterContext, group: WorkerGroup, suffix: str) -> str:
    return names.pod(f"{ctx.cluster.name}-{group.name}", labels.WORKER, suffix)


def create_pods(
    ctx: ClusterContext, group: WorkerGroup, staying: Sequence[Replica], present: Sequence[Replica]
) -> None:
    missing = missing_pods(ctx, group, staying, present)
    why = f"group {group.name} needs {group.pod_count}"
    shared: Json | None = None
    room = MAX_PODS_PER_PASS - len(ctx.new_workers)
    refused = ctx.observed.backoff(create_key(group), group.fingerprint)
    # A refused group retries with one replica. Every group gets at least one, so that none starves.
    for replica in islice(missing, 1 if refused else max(room // group.hosts, 1)):
        shared = shared or build.next_manifest(ctx, group, ctx.head_generation)
        ctx.new_workers += (build.create(group, build.named(shared, *pod), why) for pod in replica)


def wait_for_stop(ctx: ClusterContext, pods: Iterable[Pod]) -> bool:
    """True if any of them is still stopping. The planner is then woken when its grace period ends."""
    stopping = [pod for pod in pods if _is_stopping(ctx, pod)]
    for pod in stopping:
        ctx.wake(seconds(pod.metadata.deletion_timestamp) or None)
    return bool(stopping)


def wait_for_indices(ctx: ClusterContext, group: WorkerGroup, replicas: Sequence[Replica]) -> list[Replica]:
    """Returns the leaving replicas whose index is not yet free. A replica's hosts find each other by it."""
    if group.hosts == 1 and not ctx.cluster.settings.unique_replica_indices:
        return []
    return [each for each in replicas if not reason_to_move(ctx, group, each) and wait_for_stop(ctx, each)]


def _is_stopping(ctx: ClusterContext, pod: Pod) -> bool:
    if pod.ended or pod.uid in ctx.inventory.verdicts:
        return False
    if pod.terminating:
        return ctx.now < seconds(pod.metadata.deletion_timestamp)
    return pod.uid in ctx.removed
