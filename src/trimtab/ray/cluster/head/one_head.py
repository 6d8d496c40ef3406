"""Exactly one head: keep the one in use, remove any other, and make the next when there is none."""

from collections.abc import Sequence

from trimtab.model.meta import Key
from trimtab.model.pod import POD, Pod
from trimtab.model.text import some
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.plan import CountRepair, Create, Recheck, annotate
from trimtab.planning.reasons import Reason
from trimtab.planning.status import Condition
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.annotations import NO_HEAD_RESTART
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.fault_tolerance import fence
from trimtab.ray.cluster.head.lineage import HEAD_LINEAGE, generation_of
from trimtab.ray.cluster.pods import build, dead_pods

PROVISIONED = "RayClusterProvisioned"
CREATE_TOPIC = "create/head"
SURPLUS_TOPIC = "surplus-heads"
FREE_SURPLUS_STRIKES = 2


def recorded_head(ctx: ClusterContext) -> str:
    """The head that status names, unless it has been replaced since. Status is how we know it existed."""
    name: str = (ctx.cluster.subject.stored_status().get("head") or {}).get("podName", "")
    return "" if name == ctx.lineage.previous else name


def keep_one_head(ctx: ClusterContext) -> None:
    """Sets `work.head`, and removes every head that has no claim to be it."""
    candidates = []
    for pod in ctx.inventory.heads:
        retired = pod.metadata.labels[labels.NODE_TYPE] == labels.RETIRED_HEAD
        if pod.terminating or retired or ctx.lineage.has_superseded(pod):
            ctx.remove(pod, "it has been replaced")
        else:
            candidates.append(pod)
    if candidates:
        recorded = recorded_head(ctx)
        ctx.head, *surplus = sorted(candidates, key=lambda pod: _claim(ctx, pod, recorded))
        _remove_surplus(ctx, ctx.head, surplus)
    _report_rivals(ctx)
    head = ctx.head
    if head is not None and ctx.inventory.is_alive(head):
        fence.follow_up(ctx, head)
    elif head is not None and not fence.holds_back(ctx, head):
        dead_pods.clear_away(ctx, ctx.cluster.head, [head])
        if head.uid in ctx.removed:
            ctx.head = None


def close_succession(ctx: ClusterContext) -> bool:
    """With no head in use, records that the last one is finished. True once the next may be made."""
    if not fence.allows_successor(ctx):
        return False
    lineage, known = ctx.lineage, {pod.name for pod in ctx.inventory.heads}
    finished = recorded_head(ctx) or (lineage.head_name if lineage.head_name in known else "")
    if not finished:
        return True
    # A head that is missing from the cache may only be late. One that is in it has been seen to finish.
    unseen = sorted({finished, lineage.head_name} - known)
    stamps = (generation_of(pod) or 0 for pod in ctx.inventory.pods)
    successor = HEAD_LINEAGE.encode(ctx.cluster.subject, (max(lineage.generation, *stamps, 0) + 1, finished))
    why = f"head {finished} is finished"
    ctx.succession += [
        [Recheck(POD, Key(ctx.cluster.namespace, name), None) for name in unseen],
        [annotate(RAY_CLUSTER, lineage.cluster, successor, why)],
    ]
    return False


def make_head(ctx: ClusterContext) -> None:
    cluster, lineage = ctx.cluster, ctx.lineage
    if NO_HEAD_RESTART.read(cluster.subject) and conditions.holds(
        cluster.subject.stored_status(), PROVISIONED
    ):
        summary = f"The head is gone, and the annotation {NO_HEAD_RESTART.key} forbids another."
        ctx.causes.append(Cause(Reason.HEAD_RESTART_DISABLED, summary, "Remove the annotation to get one."))
        return
    blueprint = fence.introduce(ctx, build.blueprint(cluster, cluster.head, lineage.generation))
    create = Create(
        resource=POD,
        body=build.named(blueprint, lineage.head_name),
        noun="HeadPod",
        retry_key=CREATE_TOPIC,
        fingerprint=cluster.head.fingerprint,
        why=f"it succeeds {lineage.previous}" if lineage.previous else "the cluster has no head",
    )
    # From a stale cluster we would derive a name that has served, and is free again.
    ctx.new_head += [[Recheck(RAY_CLUSTER, cluster.subject.key, cluster.subject)], [create]]


def _claim(ctx: ClusterContext, pod: Pod, recorded: str) -> tuple[object, ...]:
    """Sorts the head in use first: the one that workers have most likely joined."""
    main = pod.main_container
    running = main is not None and main.state.running is not None
    alive = ctx.inventory.is_alive(pod)
    return not alive, not running, pod.name != recorded, not pod.ready, pod.created_at, pod.name


def _remove_surplus(ctx: ClusterContext, keeper: Pod, surplus: Sequence[Pod]) -> None:
    if not surplus:
        return
    summary = f"There is more than one head: {keeper.name} is in use, {some([p.name for p in surplus])} not."
    cause = Cause(Reason.SURPLUS_HEAD, summary, "Stop the other operator that manages this cluster.")
    setback = ctx.observed.backoff(SURPLUS_TOPIC)
    if setback and setback.retry_at > ctx.observed.now:
        ctx.causes.append(cause)
        ctx.wake(setback.retry_at)
        return
    # Two of us, each with an old view, must not each remove the head that the other keeps.
    ctx.recheck(Recheck(RAY_CLUSTER, ctx.cluster.subject.key, ctx.cluster.subject))
    ctx.recheck(Recheck(POD, keeper.key, keeper))
    for pod in surplus:
        ctx.remove(pod, f"{keeper.name} is the head in use")
    ctx.removals.append(CountRepair(SURPLUS_TOPIC, cause, free=FREE_SURPLUS_STRIKES))


def _report_rivals(ctx: ClusterContext) -> None:
    setback = ctx.observed.backoff(SURPLUS_TOPIC)
    if setback and setback.count > FREE_SURPLUS_STRIKES:
        summary = "Something else keeps making heads for this cluster, so they are removed ever more slowly."
        cause = Cause(Reason.RIVAL_OPERATOR, summary, setback.cause.advice)
        ctx.conditions.append(Condition.because("Contested", True, cause))
    if strangers := [pod.name for pod in ctx.inventory.strangers]:
        summary = f"Pod {some(strangers)} has this cluster's head labels, but does not belong to it."
        ctx.causes.append(
            Cause(Reason.FOREIGN_HEAD, summary, "Delete or relabel it: the Service selects it.")
        )
