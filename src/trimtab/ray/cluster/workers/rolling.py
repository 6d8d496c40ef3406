"""Which of a group's outdated replicas a rolling update may take now, and why it may take none."""

from collections.abc import Sequence

from trimtab.model.meta import seconds
from trimtab.model.pod import Pod
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.ray import version
from trimtab.ray.cluster.annotations import MAX_UNAVAILABLE
from trimtab.ray.cluster.context import MAX_PODS_PER_PASS, ClusterContext, Replica, create_topic
from trimtab.ray.cluster.pods import dead_pods
from trimtab.ray.cluster.pods.diagnosis import diagnose
from trimtab.ray.cluster.pods.stamps import is_outdated
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.cluster.workers.drain import is_draining
from trimtab.ray.cluster.workers.drain_record import restarts

PROBATION_SECONDS = 60
"""A pod in a crash loop is ready now and then. After any crash, a new pod must stay ready for this long."""


def next_to_replace(ctx: ClusterContext, group: WorkerGroup, replicas: Sequence[Replica]) -> list[Replica]:
    """`replicas` are those that hold a place in the group."""
    old = [each for each in replicas if any(is_outdated(pod, group) for pod in each)]
    if not old:
        return []
    new = [each for each in replicas if not any(is_outdated(pod, group) for pod in each)]
    head = ctx.head
    if head is None or not head.ready or head.uid in ctx.inventory.verdicts:
        ctx.halts.append(Cause(Reason.HEAD_NOT_READY, "New workers could not join: the head is not ready."))
        return []
    if obstacle := _surplus(group, replicas) or _skew(head, group) or _failure(ctx, head, group, new):
        ctx.halts.append(obstacle)
        return []

    old = [each for each in old if not _in_doubt(ctx, each)]
    # Replacing these costs nothing, and is how a corrected spec gets past the pods that halted the update.
    broken = [each for each in old if not _works(ctx, group, each)]
    working = [each for each in old if _works(ctx, group, each)]
    proven = sum(_works(ctx, group, each) and _has_settled(ctx, group, each) for each in new)
    # One replica tries the new template, so that a bad one costs no more than that.
    limit = MAX_UNAVAILABLE.read(ctx.cluster.subject).of(group.replicas) if proven else 1
    allowance = limit - (group.replicas - len(working) - proven)
    return [*broken, *working[: max(allowance, 0)]][:MAX_PODS_PER_PASS]


def _in_doubt(ctx: ClusterContext, replica: Replica) -> bool:
    return any(pod.uid in ctx.inventory.verdicts for pod in replica)


def _works(ctx: ClusterContext, group: WorkerGroup, replica: Replica) -> bool:
    ready = len(replica) == group.hosts and all(pod.ready and not pod.ended for pod in replica)
    return ready and not is_draining(replica) and not _in_doubt(ctx, replica)


def _has_settled(ctx: ClusterContext, group: WorkerGroup, replica: Replica) -> bool:
    deaths = ctx.observed.backoff(dead_pods.strike_topic(group), group.fingerprint)
    if not deaths and not any(map(restarts, replica)):
        return True
    readiness = filter(None, (pod.condition("Ready") for pod in replica))
    settles_at = max(seconds(each.last_transition_time) for each in readiness) + PROBATION_SECONDS
    if ctx.observed.now < settles_at:
        ctx.wake(settles_at)
    return ctx.observed.now >= settles_at


def _surplus(group: WorkerGroup, replicas: Sequence[Replica]) -> Cause | None:
    """A worker that is not replaced has been scaled down, and under autoscaling that is not for us to do."""
    if len(replicas) <= group.replicas:
        return None
    summary = f"Group {group.name} has more workers than replicas, and the autoscaler has yet to name them."
    return Cause(Reason.SURPLUS_WORKERS, summary, f"Wait, or set {group.path}.replicas to {len(replicas)}.")


def _skew(head: Pod, group: WorkerGroup) -> Cause | None:
    running, wanted = (
        version.running(image, "") for image in (head.spec.containers[0].image, group.ray.image)
    )
    if running is None or wanted is None or running == wanted:
        return None
    summary = f"The new image of group {group.name} has another Ray version than head pod {head.name}."
    advice = "Give every group the same version, then delete that pod, which restarts the cluster."
    return Cause(Reason.RAY_VERSION_SKEW, summary, advice)


def _failure(ctx: ClusterContext, head: Pod, group: WorkerGroup, new: Sequence[Replica]) -> Cause | None:
    if refusal := ctx.observed.backoff(create_topic(group), group.fingerprint):
        return refusal.cause
    pods = [pod for each in new for pod in each if ctx.inventory.is_alive(pod) and not _in_doubt(ctx, each)]
    diagnosis = diagnose(ctx.observed, head, [pod for pod in pods if not pod.ready])
    ctx.requests += diagnosis.requests
    ctx.wake(diagnosis.wake_at)
    if diagnosis.cause and not diagnosis.cause.transient:
        return diagnosis.cause
    deaths = ctx.observed.backoff(dead_pods.strike_topic(group), group.fingerprint)
    recovered = new and all(_works(ctx, group, each) and _has_settled(ctx, group, each) for each in new)
    return deaths.cause if deaths and not recovered else None
