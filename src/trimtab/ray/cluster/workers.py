"""Brings each worker group to its size. The unit is the replica: one pod, or several that stand together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice

from trimtab.model.digest import name_suffix
from trimtab.model.meta import Json, seconds
from trimtab.model.plan import Create
from trimtab.model.pod import POD, Pod
from trimtab.ray import labels, names
from trimtab.ray.cluster import casualties, pods
from trimtab.ray.cluster.lineage import generation_of
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.work import MAX_PODS_PER_PASS, Work

Replica = list[Pod]
NewPod = tuple[str, dict[str, str]]
"""A name, and the labels that are its alone."""


def create_topic(group: WorkerGroup) -> str:
    return f"create/workers/{group.name}"


def remove_unwanted(work: Work) -> None:
    """Workers that have no place, whatever the size of their group."""
    groups = {group.name for group in work.cluster.workers}
    listed = {name for group in work.cluster.workers for name in group.spec.scale_strategy.workers_to_delete}
    for group, members in work.census.workers.items():
        for pod in members:
            if group not in groups:
                work.remove(pod, f"group {group} has left the spec")
            elif pod.name in listed:
                work.remove(pod, "workersToDelete names it")
            elif _is_orphan(work, pod):
                work.remove(pod, "its head was replaced, and without fault tolerance it cannot rejoin")


def resize(work: Work, group: WorkerGroup) -> None:
    members = work.census.workers.get(group.name, [])
    replicas = _whole_replicas(work, group, members)
    # Under autoscaling only Ray knows which workers are idle, and it names them in workersToDelete.
    spare = [each for each in replicas if not (work.cluster.autoscaled and _is_alive(work, each))]
    surplus = sorted(spare, key=lambda each: _worth(work, each))[: max(len(replicas) - group.replicas, 0)]
    for replica in surplus[:MAX_PODS_PER_PASS]:
        for pod in replica:
            work.remove(pod, f"group {group.name} is scaled to {group.replicas}")
    staying = (pod for replica in replicas for pod in replica if pod.uid not in work.removed)
    casualties.clear_away(work, group, [pod for pod in staying if not work.census.is_alive(pod)])
    replicas = _whole_replicas(work, group, members)
    work.workers += (pod for replica in replicas for pod in replica if work.census.is_alive(pod))
    if (work.head is not None or work.new_head) and not work.pods_must_wait:
        _create(work, group, _missing_pods(work, group, replicas))


def _is_orphan(work: Work, pod: Pod) -> bool:
    """Whether it joined an earlier head. One that was still waiting will join the new head instead."""
    if work.cluster.fault_tolerant or (generation_of(pod) or 0) >= work.lineage.generation:
        return False
    running = pod.main_container and pod.main_container.state.running
    if not running:
        return False
    return work.head is None or seconds(running.started_at) < work.head.created_at


def _whole_replicas(work: Work, group: WorkerGroup, members: Sequence[Pod]) -> list[Replica]:
    """The replicas that count. What is left of one that has lost a host is removed."""
    by_name: dict[str, Replica] = defaultdict(list)
    for pod in members:
        by_name[pod.metadata.labels.get(labels.REPLICA_NAME) or pod.uid].append(pod)
    whole = []
    for replica in by_name.values():
        leaving = any(pod.terminating or pod.uid in work.removed for pod in replica)
        if not leaving and (len(replica) == group.hosts or _is_being_made(work, group, replica)):
            whole.append(replica)
        else:
            for pod in replica:
                work.remove(pod, f"its replica does not have its {group.hosts} hosts")
    return whole


def _is_being_made(work: Work, group: WorkerGroup, replica: Replica) -> bool:
    """Whether its missing hosts can still be added, after a refusal or a crash cut their creation short."""
    if len(replica) > group.hosts or labels.REPLICA_NAME not in replica[0].metadata.labels:
        return False
    if any(pod.metadata.annotations.get(labels.TEMPLATE_HASH) != group.fingerprint for pod in replica):
        return False
    listed = group.spec.scale_strategy.workers_to_delete
    if any(name in listed for name, _ in _hosts_to_add(work, group, replica)):
        return False
    return create_topic(group) in work.observed.setbacks or not any(pod.ready for pod in replica)


def _is_alive(work: Work, replica: Replica) -> bool:
    return all(map(work.census.is_alive, replica))


def _worth(work: Work, replica: Replica) -> tuple[object, ...]:
    """Sorts first the replicas that are least missed: dead, then unscheduled, unready and newest."""
    return (
        _is_alive(work, replica),
        all(pod.spec.node_name for pod in replica),
        all(pod.ready for pod in replica),
        -max(pod.created_at for pod in replica),
        -_index(replica),
    )


def _index(replica: Replica) -> int:
    index = replica[0].metadata.labels.get(labels.REPLICA_INDEX, "")
    return int(index) if index.isdecimal() else -1


def _missing_pods(work: Work, group: WorkerGroup, replicas: Sequence[Replica]) -> Iterator[list[NewPod]]:
    for replica in replicas:
        if len(replica) < group.hosts:
            yield _hosts_to_add(work, group, replica)
    used = set(map(_index, replicas))
    free = (index for index in count() if index not in used)
    for index in islice(free, max(group.replicas - len(replicas), 0)):
        suffix = name_suffix(f"{work.observed.seed:x}", group.name, index)
        if group.hosts == 1:
            yield [(_pod_name(work, group, suffix), {labels.REPLICA_INDEX: str(index)})]
        else:
            yield _hosts(work, group, f"{group.name[:57]}-{suffix}", index)


def _hosts(work: Work, group: WorkerGroup, replica_name: str, index: int) -> list[NewPod]:
    """Their names follow from the replica's, so that no host can be made twice."""
    shared = {labels.REPLICA_NAME: replica_name, labels.REPLICA_INDEX: str(index)}
    return [
        (_pod_name(work, group, name_suffix(replica_name, host)), shared | {labels.HOST_INDEX: str(host)})
        for host in range(group.hosts)
    ]


def _hosts_to_add(work: Work, group: WorkerGroup, replica: Replica) -> list[NewPod]:
    present = {pod.metadata.labels.get(labels.HOST_INDEX) for pod in replica}
    hosts = _hosts(work, group, replica[0].metadata.labels[labels.REPLICA_NAME], _index(replica))
    return [(name, own) for name, own in hosts if own[labels.HOST_INDEX] not in present]


def _pod_name(work: Work, group: WorkerGroup, suffix: str) -> str:
    return names.pod(f"{work.cluster.name}-{group.name}", labels.WORKER, suffix)


def _create(work: Work, group: WorkerGroup, missing: Iterator[list[NewPod]]) -> None:
    shared: Json | None = None
    for replica in islice(missing, max(MAX_PODS_PER_PASS // group.hosts, 1)):
        shared = shared or pods.blueprint(work.cluster, group, work.lineage.generation)
        work.new_workers += (
            Create(
                resource=POD,
                body=pods.named(shared, name, own_labels),
                noun="WorkerPod",
                topic=create_topic(group),
                fingerprint=group.fingerprint,
                why=f"group {group.name} needs {group.replicas * group.hosts}",
            )
            for name, own_labels in replica
        )
