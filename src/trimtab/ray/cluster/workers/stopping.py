"""The few cases in which a new worker waits for an old one to stop. Otherwise a leaving pod does not count.

Only a pod that can be expected to stop is waited for, and never past its grace period.
"""

from collections.abc import Iterable, Sequence

from trimtab.model.meta import seconds
from trimtab.model.pod import Pod
from trimtab.ray.cluster.context import ClusterContext, Replica
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.workers.node_notices import reason_to_leave


def wait_for(ctx: ClusterContext, pods: Iterable[Pod]) -> bool:
    """True if any of them is still stopping. The planner is then woken when its grace period ends."""
    stopping = [pod for pod in pods if _is_stopping(ctx, pod)]
    for pod in stopping:
        ctx.wake(seconds(pod.metadata.deletion_timestamp) or None)
    return bool(stopping)


def wait_for_indices(ctx: ClusterContext, group: WorkerGroup, replicas: Sequence[Replica]) -> list[Replica]:
    """Returns the leaving replicas whose index is not yet free. A replica's hosts find each other by it."""
    if group.hosts == 1 and not ctx.cluster.settings.unique_replica_indices:
        return []
    return [each for each in replicas if not _node_is_going(ctx, group, each) and wait_for(ctx, each)]


def _is_stopping(ctx: ClusterContext, pod: Pod) -> bool:
    if pod.ended or pod.uid in ctx.inventory.verdicts:
        return False
    if pod.terminating:
        return ctx.now < seconds(pod.metadata.deletion_timestamp)
    return pod.uid in ctx.removed


def _node_is_going(ctx: ClusterContext, group: WorkerGroup, replica: Replica) -> bool:
    nodes = ((ctx.observed.nodes or {}).get(pod.spec.node_name) for pod in replica)
    return any(reason_to_leave(node, group.template.spec) for node in nodes if node)
