"""What an edit of the spec does to the pods that exist, and the condition that says which of them differ."""

from collections.abc import Iterator

from trimtab.model.conditions import Cause, Condition
from trimtab.model.plan import Recheck
from trimtab.model.pod import Pod
from trimtab.model.text import some
from trimtab.model.validation import Problem
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster import handover, stamps
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.policy import DRAIN_TIMEOUT, MAX_UNAVAILABLE, ROLLING
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.cluster.work import Work

UP_TO_DATE = "PodsUpToDate"


def problems(cluster: Cluster) -> Iterator[Problem]:
    strategy = cluster.spec.upgrade_strategy
    if strategy and strategy.type and cluster.origin != "RayCluster":
        yield Problem("spec.upgradeStrategy", f"cannot be set on a cluster that a {cluster.origin} made")
    if _recreates(cluster) and cluster.subject.metadata.annotations.get(ROLLING.key) == "Rolling":
        yield Problem(ROLLING.field, "cannot be Rolling while spec.upgradeStrategy.type is Recreate")
    for annotation in (ROLLING, MAX_UNAVAILABLE, DRAIN_TIMEOUT):
        yield from annotation.problems(cluster)


def recreate(work: Work) -> bool:
    """Removes every pod if `Recreate` calls for it. True while that is under way."""
    head = work.head
    if head is None or not _recreates(work.cluster) or not stamps.predates_spec(head, work.cluster):
        return False
    confirm_spec(work)
    why = "the spec changed, and its upgrade strategy is Recreate"
    workers = [pod for members in work.census.workers.values() for pod in members]
    for pod in workers:
        work.remove(pod, why)
    # The head goes last: its stamp is the only record that the others must go.
    if all(pod.terminating for pod in workers) and not handover.awaits(work, workers):
        work.remove(head, why)
    work.causes.append(Cause("Recreating", "The spec changed, so every pod is replaced.", transient=True))
    return True


def replace_broken_head(work: Work) -> None:
    """A rolling update never takes a head that runs, since every driver would die with it."""
    head = work.head
    if head is None or not ROLLING.of(work.cluster) or not stamps.is_outdated(head, work.cluster.head):
        return
    main = head.main_container
    if (
        work.census.is_alive(head)
        and head.uid not in work.census.verdicts
        and not (main and main.state.running)
    ):
        confirm_spec(work)
        work.remove(head, "its template changed, and it is not running")
        work.head = None


def confirm_spec(work: Work) -> None:
    """To an old view of the spec, pods that another leader made from a newer one look outdated."""
    work.recheck(Recheck(RAY_CLUSTER, work.cluster.subject.key, work.cluster.subject))


def report(work: Work) -> None:
    cluster, head = work.cluster, work.head
    outdated = [
        pod
        for group in cluster.workers
        for pod in work.census.workers.get(group.name, ())
        if not pod.terminating and stamps.is_outdated(pod, group)
    ]
    old_head = head if head and stamps.is_outdated(head, cluster.head) else None
    if outdated or old_head:
        work.conditions.append(Condition.because(UP_TO_DATE, False, _why_outdated(work, old_head, outdated)))
    else:
        work.conditions.append(Condition(UP_TO_DATE, True, "AllPodsUpToDate", "Every pod matches the spec."))


def _why_outdated(work: Work, head: Pod | None, workers: list[Pod]) -> Cause:
    names = [pod.name for pod in filter(None, (head, *workers))]
    fact = f"The spec has changed since pod {some(names)} was made."
    if not ROLLING.of(work.cluster):
        if _recreates(work.cluster) and work.head and stamps.predates_spec(work.head, work.cluster):
            return Cause("Recreating", f"{fact} Every pod is being replaced.")
        advice = "" if _recreates(work.cluster) else f", or annotate the cluster with {ROLLING.key}=Rolling"
        return Cause("PodsOutdated", fact, f"Delete each such pod{advice}.")
    if work.halts:
        return Cause("UpdateHalted", f"{work.halts[0].summary} {fact}", work.halts[0].advice)
    if workers:
        return Cause("RollingUpdate", f"{fact} Workers are being replaced, a few at a time.")
    cost = "its drivers" if work.cluster.fault_tolerant else "everything that runs in the cluster"
    summary = f"{fact} A rolling update leaves a running head alone."
    return Cause("HeadOutdated", summary, f"Delete that pod when it suits you, which ends {cost}.")


def _recreates(cluster: Cluster) -> bool:
    return cluster.spec.upgrade_strategy is not None and cluster.spec.upgrade_strategy.type == "Recreate"


FEATURE = Feature(problems=problems, shape=stamps.shape)
