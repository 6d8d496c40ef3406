"""Exactly one head: keep the one in use, remove any other, and make the next when there is none."""

from collections.abc import Sequence

from trimtab.model import conditions
from trimtab.model.conditions import Cause, Condition
from trimtab.model.meta import Key
from trimtab.model.plan import Create, Recheck, Strike, annotate
from trimtab.model.pod import POD, Pod
from trimtab.model.text import some
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster import casualties, fence, pods
from trimtab.ray.cluster.lineage import Lineage, generation_of
from trimtab.ray.cluster.work import Work

PROVISIONED = "RayClusterProvisioned"
CREATE_TOPIC = "create/head"
SURPLUS_TOPIC = "surplus-heads"
FREE_SURPLUS_STRIKES = 2


def recorded_head(work: Work) -> str:
    """The head that status names, unless it has been replaced since. Status is how we know it existed."""
    name: str = (work.cluster.subject.stored_status().get("head") or {}).get("podName", "")
    return "" if name == work.lineage.previous else name


def keep_one_head(work: Work) -> None:
    """Sets `work.head`, and removes every head that has no claim to be it."""
    candidates = []
    for pod in work.census.heads:
        retired = pod.metadata.labels[labels.NODE_TYPE] == labels.RETIRED_HEAD
        if pod.terminating or retired or work.lineage.has_superseded(pod):
            work.remove(pod, "it has been replaced")
        else:
            candidates.append(pod)
    if candidates:
        recorded = recorded_head(work)
        work.head, *surplus = sorted(candidates, key=lambda pod: _claim(work, pod, recorded))
        _remove_surplus(work, work.head, surplus)
    _report_rivals(work)
    head = work.head
    if head is not None and work.census.is_alive(head):
        fence.follow_up(work, head)
    elif head is not None and not fence.holds_back(work, head):
        casualties.clear_away(work, work.cluster.head, [head])
        if head.uid in work.removed:
            work.head = None


def close_succession(work: Work) -> bool:
    """With no head in use, records that the last one is finished. True once the next may be made."""
    if not fence.allows_successor(work):
        return False
    lineage, known = work.lineage, {pod.name for pod in work.census.heads}
    finished = recorded_head(work) or (lineage.head_name if lineage.head_name in known else "")
    if not finished:
        return True
    # A head that is missing from the cache may only be late. One that is in it has been seen to finish.
    unseen = sorted({finished, lineage.head_name} - known)
    stamps = (generation_of(pod) or 0 for pod in work.census.pods)
    successor = Lineage(lineage.cluster, max(lineage.generation, *stamps, 0) + 1, finished)
    why = f"head {finished} is finished"
    work.succession += [
        [Recheck(POD, Key(work.cluster.namespace, name), None) for name in unseen],
        [annotate(RAY_CLUSTER, lineage.cluster, {labels.HEAD_LINEAGE: str(successor)}, why)],
    ]
    return False


def make_head(work: Work) -> None:
    cluster, lineage = work.cluster, work.lineage
    if cluster.flag(labels.NO_HEAD_RESTART) and conditions.holds(
        cluster.subject.stored_status(), PROVISIONED
    ):
        summary = f"The head is gone, and the annotation {labels.NO_HEAD_RESTART} forbids another."
        work.causes.append(Cause("HeadRestartDisabled", summary, "Remove the annotation to get one."))
        return
    blueprint = fence.introduce(work, pods.blueprint(cluster, cluster.head, lineage.generation))
    create = Create(
        resource=POD,
        body=pods.named(blueprint, lineage.head_name),
        noun="HeadPod",
        topic=CREATE_TOPIC,
        fingerprint=cluster.head.fingerprint,
        why=f"it succeeds {lineage.previous}" if lineage.previous else "the cluster has no head",
    )
    # From a stale cluster we would derive a name that has served, and is free again.
    work.new_head += [[Recheck(RAY_CLUSTER, cluster.subject.key, cluster.subject)], [create]]


def _claim(work: Work, pod: Pod, recorded: str) -> tuple[object, ...]:
    """Sorts the head in use first: the one that workers have most likely joined."""
    main = pod.main_container
    running = main is not None and main.state.running is not None
    alive = work.census.is_alive(pod)
    return not alive, not running, pod.name != recorded, not pod.ready, pod.created_at, pod.name


def _remove_surplus(work: Work, keeper: Pod, surplus: Sequence[Pod]) -> None:
    if not surplus:
        return
    summary = f"There is more than one head: {keeper.name} is in use, {some([p.name for p in surplus])} not."
    cause = Cause("SurplusHead", summary, "Stop the other operator that manages this cluster.")
    setback = work.observed.setback(SURPLUS_TOPIC)
    if setback and setback.retry_at > work.observed.now:
        work.causes.append(cause)
        work.wake(setback.retry_at)
        return
    # Two of us, each with an old view, must not each remove the head that the other keeps.
    work.recheck(Recheck(RAY_CLUSTER, work.cluster.subject.key, work.cluster.subject))
    work.recheck(Recheck(POD, keeper.key, keeper))
    for pod in surplus:
        work.remove(pod, f"{keeper.name} is the head in use")
    work.removals.append(Strike(SURPLUS_TOPIC, cause, free=FREE_SURPLUS_STRIKES))


def _report_rivals(work: Work) -> None:
    setback = work.observed.setback(SURPLUS_TOPIC)
    if setback and setback.count > FREE_SURPLUS_STRIKES:
        summary = "Something else keeps making heads for this cluster, so they are removed ever more slowly."
        cause = Cause("RivalOperator", summary, setback.cause.advice)
        work.conditions.append(Condition.because("Contested", True, cause))
    if strangers := [pod.name for pod in work.census.strangers]:
        summary = f"Pod {some(strangers)} has this cluster's head labels, but does not belong to it."
        work.causes.append(Cause("ForeignHead", summary, "Delete or relabel it: the Service selects it."))
