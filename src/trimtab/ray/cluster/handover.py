"""The few cases in which a new worker waits for an old one to stop. Otherwise a leaving pod does not count.

Only a pod that can be expected to stop is waited for, and never past its grace period.
"""

from collections.abc import Iterable, Sequence

from trimtab.model.meta import seconds
from trimtab.model.pod import Pod
from trimtab.ray.cluster.notices import notice
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.work import Replica, Work


def awaits(work: Work, pods: Iterable[Pod]) -> bool:
    """Whether any of them is still stopping. If so, the planner looks again when its grace is over."""
    stopping = [pod for pod in pods if _is_stopping(work, pod)]
    for pod in stopping:
        work.wake(seconds(pod.metadata.deletion_timestamp) or None)
    return bool(stopping)


def held_places(work: Work, group: WorkerGroup, replicas: Sequence[Replica]) -> list[Replica]:
    """The leaving replicas whose index is not yet free. A slice's hosts find each other by that index."""
    if group.hosts == 1 and not work.cluster.settings.unique_replica_indices:
        return []
    return [each for each in replicas if not _is_drained(work, group, each) and awaits(work, each)]


def _is_stopping(work: Work, pod: Pod) -> bool:
    if pod.ended or pod.uid in work.census.verdicts:
        return False
    if pod.terminating:
        return work.observed.now < seconds(pod.metadata.deletion_timestamp)
    return pod.uid in work.removed


def _is_drained(work: Work, group: WorkerGroup, replica: Replica) -> bool:
    nodes = ((work.observed.nodes or {}).get(pod.spec.node_name) for pod in replica)
    return any(notice(node, group.template.spec) for node in nodes if node)
