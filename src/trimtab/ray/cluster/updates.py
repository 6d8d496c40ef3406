"""What an edit of the spec does to the pods that exist, and the condition that says which of them differ."""

from collections.abc import Iterator
from dataclasses import replace

from trimtab.model import POD, Pod, Problem, some
from trimtab.planning import Cause, Condition, Reason
from trimtab.planning.plan import Recheck
from trimtab.ray.cluster.annotations import ROLLING
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.one_head import forbids_successor
from trimtab.ray.cluster.pods import stamps
from trimtab.ray.cluster.pods.inventory import is_running
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.cluster.workers.replicas import wait_for_stop

UP_TO_DATE = "PodsUpToDate"


def problems(cluster: Cluster) -> Iterator[Problem]:
    strategy = cluster.spec.upgrade_strategy
    if strategy and strategy.type and cluster.origin != "RayCluster":
        yield Problem("spec.upgradeStrategy", f"cannot be set on a cluster that a {cluster.origin} made")


def recreate(ctx: ClusterContext) -> bool:
    """Removes every pod if `Recreate` calls for it. True while that is under way."""
    head = ctx.head
    if head is None or not _recreates(ctx.cluster) or not stamps.predates_spec(head, ctx.cluster):
        return False
    # To an old view of the spec, pods that another leader made from a newer one look outdated.
    ctx.recheck(ctx.cluster_recheck)
    why = "the spec changed, and its upgrade strategy is Recreate"
    workers = ctx.inventory.all_workers
    ctx.remove_all(workers, why)
    # The head goes last: its stamp is the only record that the others must go.
    if all(pod.terminating for pod in workers) and not wait_for_stop(ctx, workers):
        ctx.remove(head, why)
    ctx.causes.append(Cause(Reason.RECREATING, "The spec changed, so every pod is replaced."))
    return True


def replace_broken_head(ctx: ClusterContext) -> None:
    """Rolls an outdated head only if it is not running, since every driver would die with one that is."""
    head = ctx.head
    if head is None or not ROLLING.read(ctx.subject) or not stamps.is_outdated(head, ctx.cluster.head):
        return
    if forbids_successor(ctx):
        return  # Its container may yet start again, and nothing could take its place.
    if ctx.inventory.is_alive(head) and head.uid not in ctx.inventory.verdicts and not is_running(head):
        ctx.recheck(ctx.cluster_recheck)
        ctx.recheck(Recheck(POD, head.key, head))  # It may have started since our cache saw it.
        ctx.remove(head, "its template changed, and it is not running")
        ctx.head = None


def report(ctx: ClusterContext) -> None:
    """Adds the condition that says whether every pod matches the spec."""
    cluster, head, workers = ctx.cluster, ctx.head, ctx.grouped_workers
    outdated = [pod for pod, group in workers if not pod.terminating and stamps.is_outdated(pod, group)]
    old_head = head if head and stamps.is_outdated(head, cluster.head) else None
    if outdated or old_head:
        ctx.report(UP_TO_DATE, _why_outdated(ctx, old_head, outdated), holds=False)
    else:
        message = "Every pod matches the spec."
        ctx.conditions.append(Condition(UP_TO_DATE, True, Reason.ALL_PODS_UP_TO_DATE, message))


def _why_outdated(ctx: ClusterContext, head: Pod | None, workers: list[Pod]) -> Cause:
    names = [pod.name for pod in filter(None, (head, *workers))]
    fact = f"The spec has changed since pod {some(names)} was made."
    if not ROLLING.read(ctx.subject):
        if _recreates(ctx.cluster) and ctx.head and stamps.predates_spec(ctx.head, ctx.cluster):
            return Cause(Reason.RECREATING, f"{fact} Every pod is being replaced.")
        advice = "" if _recreates(ctx.cluster) else f", or annotate the cluster with {ROLLING.key}=Rolling"
        return Cause(Reason.PODS_OUTDATED, fact, f"Delete each such pod{advice}.", pod=names[0])
    if ctx.update_blockers:
        first = ctx.update_blockers[0]
        return replace(first, reason=Reason.UPDATE_HALTED, summary=f"{first.summary} {fact}", transient=False)
    if workers:
        return Cause(Reason.ROLLING_UPDATE, f"{fact} Workers are being replaced, a few at a time.")
    cost = "its drivers" if ctx.cluster.fault_tolerant else "everything that runs in the cluster"
    summary = f"{fact} A rolling update leaves a running head alone."
    advice = f"Delete that pod when it suits you, which ends {cost}."
    return Cause(Reason.HEAD_OUTDATED, summary, advice, pod=names[0])


def _recreates(cluster: Cluster) -> bool:
    """Recreate ends all work, so it yields to an annotation that asks for something else, or may mean to."""
    return (
        cluster.asks_to_recreate and cluster.subject.metadata.annotations.get(ROLLING.key, "None") == "None"
    )
