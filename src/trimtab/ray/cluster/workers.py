"""Brings each worker group to its size. The unit is the replica: one pod, or several that stand together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from trimtab.model.conditions import Cause
from trimtab.model.meta import seconds
from trimtab.model.plan import Strike
from trimtab.model.pod import Pod
from trimtab.model.text import some
from trimtab.ray import labels
from trimtab.ray.cluster import casualties, handover, leftovers, rolling, updates
from trimtab.ray.cluster.drain import Drains, is_draining
from trimtab.ray.cluster.lineage import generation_of
from trimtab.ray.cluster.notices import notice
from trimtab.ray.cluster.policy import ROLLING
from trimtab.ray.cluster.replicas import NewPod as NewPod
from trimtab.ray.cluster.replicas import create_pods, hosts_to_add, index_of, missing_pods
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.stamps import is_outdated
from trimtab.ray.cluster.work import MAX_PODS_PER_PASS, Replica, Work, create_topic, delete_topic


def plan_workers(work: Work) -> None:
    drains = Drains(work)
    _remove_unwanted(work, drains)
    for group in work.cluster.workers:
        _plan_group(work, drains, _as_it_runs(work, group))
    drains.report()


def _as_it_runs(work: Work, group: WorkerGroup) -> WorkerGroup:
    """An older KubeRay does not label the hosts of a replica. While its pods last, each stands alone."""
    members = work.census.workers.get(group.name, ())
    if group.hosts == 1 or any(labels.REPLICA_NAME in pod.metadata.labels for pod in members):
        return group
    if all(pod.terminating or generation_of(pod) is not None for pod in members):
        return group
    size = group.replicas * group.hosts
    spec = structs.replace(group.spec, num_of_hosts=1, replicas=size, min_replicas=size, max_replicas=size)
    return replace(group, spec=spec)


def _remove_unwanted(work: Work, drains: Drains) -> None:
    """Workers that have no place, whatever the size of their group."""
    groups = {group.name for group in work.cluster.workers}
    listed = {name for group in work.cluster.workers for name in group.spec.scale_strategy.workers_to_delete}
    for group, members in work.census.workers.items():
        for pod in members:
            if pod.name in listed:
                work.remove(pod, "workersToDelete names it")
            elif _is_orphan(work, pod):
                work.remove(pod, "its head was replaced, and without fault tolerance it cannot rejoin")
        if group not in groups:
            _remove_group(work, drains, group, [pod for pod in members if not _is_leaving(work, pod)])


def _remove_group(work: Work, drains: Drains, group: str, members: list[Pod]) -> None:
    # A pod is stamped only while its group is in the spec, so this group left it before we came.
    inherited = [pod for pod in members if labels.TEMPLATE_HASH not in pod.metadata.annotations]
    if any(map(work.census.is_alive, inherited)) and leftovers.are_held(work.cluster):
        names = some([pod.name for pod in inherited])
        leftovers.report(work, f"Group {group} has left the spec, and KubeRay has left its pod {names}.")
        return
    for replica in _by_replica(members):
        drains.retire(replica, f"group {group} has left the spec")


def _plan_group(work: Work, drains: Drains, group: WorkerGroup) -> None:
    known = _by_replica(work.census.workers.get(group.name, []))
    present = _whole_replicas(work, group, known)
    replicas = _scale_down(work, drains, group, present)
    # A drained host stops, which is no death while the others of its replica finish their work.
    undrained = (pod for replica in replicas if not is_draining(replica) for pod in replica)
    casualties.clear_away(work, group, [pod for pod in undrained if not work.census.is_alive(pod)])
    _replace(work, drains, group, _whole_replicas(work, group, replicas))
    replicas = _whole_replicas(work, group, replicas)
    work.workers += (pod for replica in replicas for pod in replica if work.census.is_alive(pod))
    held = work.pods_must_wait or delete_topic(group.name) in work.observed.setbacks
    if (work.head is not None or work.new_head) and not held:
        placed = _whole_replicas(work, group, present) + handover.held_places(work, group, known)
        create_pods(work, group, missing_pods(work, group, replicas, placed))


def _scale_down(work: Work, drains: Drains, group: WorkerGroup, replicas: list[Replica]) -> list[Replica]:
    """Returns the replicas that keep a place."""
    if len(replicas) <= group.replicas:
        return replicas
    # Under autoscaling only Ray knows which workers are idle, and it names them in workersToDelete.
    ray_chooses = work.cluster.autoscaled and not work.cluster.settings.scale_down_autoscaled
    spare = [each for each in replicas if not (ray_chooses and _is_alive(work, each))]
    surplus = sorted(spare, key=lambda each: _worth(work, group, each))[: len(replicas) - group.replicas]
    why = f"group {group.name} is scaled to {group.replicas}"
    begun, fresh = [each for each in surplus if is_draining(each)], [e for e in surplus if not is_draining(e)]
    for replica in (*begun, *fresh[:MAX_PODS_PER_PASS]):
        if group.spec.suspend:
            for pod in replica:
                work.remove(pod, f"group {group.name} is suspended")
        else:
            drains.retire(replica, why)
    going = set(map(id, surplus))
    return [each for each in replicas if id(each) not in going]


def _replace(work: Work, drains: Drains, group: WorkerGroup, replicas: Sequence[Replica]) -> None:
    """Replicas that must make way for another. Each keeps its place until it has gone."""
    due: list[Replica] = []
    if ROLLING.of(work.cluster) and not work.pods_must_wait:
        due = rolling.next_to_replace(work, group, replicas)
    actions = len(work.removals)
    for replica in due:
        drains.retire(replica, f"the template of group {group.name} changed")
    if len(work.removals) > actions:
        updates.confirm_spec(work)
    taken = set(map(id, due))
    for replica in (each for each in replicas if id(each) not in taken):
        if is_draining(replica):
            drains.carry_on(replica)
        elif why := _reason_to_move(work, group, replica):
            _evacuate(work, drains, group, replica, why)


def _evacuate(work: Work, drains: Drains, group: WorkerGroup, replica: Replica, why: str) -> None:
    """Admission may pin pods to a node, or let them tolerate it. Then each successor lands there too."""
    topic, now = f"evacuations/{group.name}", work.observed.now
    young = now - max(pod.created_at for pod in replica) < casualties.INFANCY_SECONDS
    setback = work.observed.setback(topic, group.fingerprint)
    if young and setback and setback.retry_at > now:
        work.wake(setback.retry_at)
        return
    drains.evacuate(replica, why)
    strike = Strike(
        topic, Cause("Evacuated", f"Workers were moved because {why}."), group.fingerprint, free=2
    )
    struck = any(isinstance(action, Strike) and action.topic == topic for action in work.removals)
    if young and replica[0].uid in work.removed and not struck:
        work.removals.append(strike)


def _reason_to_move(work: Work, group: WorkerGroup, replica: Replica) -> str:
    for pod in replica:
        node = (work.observed.nodes or {}).get(pod.spec.node_name)
        if node is not None and (why := notice(node, group.template.spec)):
            # What becomes of a pod that has ended, or whose node is silent, is for other rules to say.
            suspect = any(each.uid in work.census.verdicts for each in replica)
            return "" if suspect or not _is_alive(work, replica) else why
    return ""


def _is_orphan(work: Work, pod: Pod) -> bool:
    """Whether it joined an earlier head. One that was still waiting will join the new head instead."""
    if work.cluster.fault_tolerant or (generation_of(pod) or 0) >= work.lineage.generation:
        return False
    running = pod.main_container and pod.main_container.state.running
    if not running:
        return False
    return work.head is None or seconds(running.started_at) < work.head.created_at


def _is_leaving(work: Work, pod: Pod) -> bool:
    return pod.terminating or pod.uid in work.removed


def _by_replica(members: Sequence[Pod]) -> list[Replica]:
    by_name: dict[str, Replica] = defaultdict(list)
    for pod in members:
        by_name[pod.metadata.labels.get(labels.REPLICA_NAME) or pod.uid].append(pod)
    return list(by_name.values())


def _whole_replicas(work: Work, group: WorkerGroup, replicas: Sequence[Replica]) -> list[Replica]:
    """The replicas that count. What is left of one that has lost a host is removed."""
    whole = []
    for replica in replicas:
        leaving = any(_is_leaving(work, pod) for pod in replica)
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
    if any(name in listed for name, _ in hosts_to_add(work, group, replica)):
        return False
    return create_topic(group) in work.observed.setbacks or not any(pod.ready for pod in replica)


def _is_alive(work: Work, replica: Replica) -> bool:
    return all(map(work.census.is_alive, replica))


def _worth(work: Work, group: WorkerGroup, replica: Replica) -> tuple[object, ...]:
    """Sorts first the least missed: draining, then dead, unscheduled, unready, outdated and newest."""
    return (
        not is_draining(replica),
        _is_alive(work, replica),
        all(pod.spec.node_name for pod in replica),
        all(pod.ready for pod in replica),
        not any(is_outdated(pod, group) for pod in replica),
        -max(pod.created_at for pod in replica),
        -index_of(replica),
    )
