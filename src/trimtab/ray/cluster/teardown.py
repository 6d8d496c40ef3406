"""Plans for a cluster that is being deleted: the garbage collector must be able to finish with its pods."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from trimtab.health.loss import NodeJudge
from trimtab.model import POD, InvalidSpec, Pod, timestamp
from trimtab.planning import Cause, Context, Observed, Reason
from trimtab.planning.plan import Delete, Patch, Plan, Stage, release_owner
from trimtab.ray import labels
from trimtab.ray.cluster import status
from trimtab.ray.cluster.context import MAX_PODS_PER_PASS, retire_head
from trimtab.ray.cluster.fault_tolerance import fence, redis_cleanup
from trimtab.ray.cluster.validation import last_valid
from trimtab.ray.settings import Settings

_DELETING = "The cluster is being deleted."


def plan_teardown(observed: Observed, settings: Settings) -> Plan:
    subject, pods = observed.subject, observed.owned(POD)
    judge = NodeJudge(observed.nodes, observed.now, grace=0)
    ctx = Context(observed=observed)
    releases = _release([pod for pod in pods if pod.terminating and judge.is_suspect(pod)])
    deleting = status.with_cause(observed, Cause(Reason.DELETING, _DELETING))
    if redis_cleanup.FINALIZER not in subject.metadata.finalizers:
        return ctx.plan([releases], deleting)

    writers = [pod for pod in pods if _is_head(pod) and fence.may_write(pod) and not judge.is_suspect(pod)]
    with suppress(InvalidSpec):  # Redis is where the last valid spec says.
        subject = last_valid.read_for_head(subject, settings).subject
    progress = redis_cleanup.progress(replace(observed, subject=subject), settings, writers)
    if isinstance(progress, redis_cleanup.Finished):
        # Side by side, so that no other write's failure can keep the finalizer.
        return ctx.plan([[*releases, redis_cleanup.remove_finalizer(subject, progress.outcome)]], deleting)
    deadline = redis_cleanup.deadline(subject)
    advice = f"None: at {timestamp(deadline)} it goes, whether or not Redis is clean."
    cause = Cause(Reason.DELETING, f"{_DELETING} {progress.reason}", advice)
    # The garbage collector waits for our finalizer, so the pods are ours to delete.
    stages: list[Stage] = [[*releases, *_delete(pods)], progress.actions]
    ctx.wake(deadline)
    return ctx.plan(stages, status.with_cause(observed, cause))


def _is_head(pod: Pod) -> bool:
    return labels.node_type(pod) in (labels.HEAD, labels.RETIRED_HEAD)


def _release(stuck: Sequence[Pod]) -> list[Patch]:
    """Keeps pods on lost nodes from holding up the cluster's deletion."""
    # A head first leaves its Service, or a new cluster of the same name would find it there.
    head_relabels = [retire_head(pod) for pod in stuck if labels.node_type(pod) == labels.HEAD]
    why = "its node cannot confirm the deletion, which must not hold up the cluster's"
    return head_relabels or [patch for pod in stuck if (patch := release_owner(POD, pod, why))]


def _delete(pods: Sequence[Pod]) -> Iterator[Delete]:
    """Deletes the heads first. Only they must be gone before Redis is cleaned."""
    living = sorted((pod for pod in pods if not pod.terminating), key=lambda pod: not _is_head(pod))
    why = "the cluster is being deleted"
    for pod in living[:MAX_PODS_PER_PASS]:
        noun, blocking = ("HeadPod", True) if _is_head(pod) else ("WorkerPod", False)
        key = f"delete/{noun}"
        yield Delete(resource=POD, target=pod, noun=noun, retry_key=key, why=why, blocking=blocking)
