"""The work of an attempt: its cluster, and then its one submission."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from trimtab.health.loss import Testimony
from trimtab.model import companions
from trimtab.model.meta import Json
from trimtab.model.plan import Change, Create, Delete, Patch, Stage, earliest
from trimtab.model.pod import POD
from trimtab.ray import embedded, labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.job import gang, record, submitter
from trimtab.ray.job.attempt import Attempt
from trimtab.ray.job.record import Record
from trimtab.ray.job.spec import Job
from trimtab.ray.job.submitter import SUBMITTER_JOB


def cluster_manifest(job: Job) -> Json:
    spec = deepcopy(job.written["rayClusterSpec"])
    body = embedded.manifest(RAY_JOB, job.subject, job.status.ray_cluster_name, spec)
    cluster, metadata = embedded.preview(body, job.settings), body["metadata"]
    metadata["labels"][labels.SUBMISSION_MODE] = job.spec.submission_mode
    metadata["annotations"] |= gang.cluster_annotations(job, cluster)
    if job.spec.submission_mode == "SidecarMode":
        metadata["annotations"][labels.NO_HEAD_RESTART] = "true"
        submitter.add_sidecar(job, cluster, spec["headGroupSpec"]["template"]["spec"])
    return body


def make_cluster(attempt: Attempt) -> list[Stage]:
    """It is made from the spec as it stands now, with what Kueue added, and never updated."""
    job = attempt.job
    if job.selected_cluster or attempt.host is not None:
        return [list(keep_companions(attempt))]
    body = cluster_manifest(job)
    groups = list(gang.pod_groups(job, embedded.preview(body, job.settings)))
    if any(each.resource in attempt.observed.unavailable for each in groups):
        attempt.lacking += groups
        return []
    why = f"attempt {job.status.failed + 1} runs on it"
    create = Create(resource=RAY_CLUSTER, body=body, noun="RayCluster", why=why)
    return [list(companions.converge(attempt.observed, RAY_JOB, groups)), [create]]


def keep_companions(attempt: Attempt) -> Iterator[Change]:
    job, host = attempt.job, attempt.host
    if host is None or host.cluster is None or job.selected_cluster:
        return
    service = embedded.stable_head_service(RAY_JOB, job.subject, host.cluster)
    yield from embedded.converge_services(attempt.observed, RAY_JOB, [service])
    yield from companions.converge(attempt.observed, RAY_JOB, list(gang.pod_groups(job, host.cluster)))


def submit(attempt: Attempt) -> list[Stage]:
    """In HTTPMode the submission is an ask, which `Attempt` makes."""
    job, bound = attempt.job, attempt.record
    if bound is None:
        fresh = attempt.new_record()
        return [[record.write(job, fresh)]] if fresh else []
    if attempt.needs_submitting or _may_reattach(attempt):
        return [*_replace_lost_submitter(attempt), list(_start_submitter(attempt, bound))]
    return _replace_lost_submitter(attempt)


def _may_reattach(attempt: Attempt) -> bool:
    """A user's own command might submit again."""
    goes_on = attempt.report is not None and not attempt.has_ended_in_ray
    return goes_on and attempt.submitter is None and submitter.would_be_ours(attempt.job)


def _start_submitter(attempt: Attempt, bound: Record) -> Iterator[Change]:
    job, dashboard = attempt.job, attempt.dashboard
    if dashboard is None:
        return
    if job.spec.submission_mode == "K8sJobMode" and attempt.submitter is None:
        template = gang.submitter_template(job, dashboard.cluster)
        wanted = submitter.job_companion(job, dashboard.cluster, template, bound.session)
        for change in companions.converge(attempt.observed, RAY_JOB, [wanted]):
            yield replace(change, noun="RayJobSubmitter")
    elif (
        job.spec.submission_mode == "SidecarMode"
        and submitter.SESSION not in dashboard.head.metadata.annotations
    ):
        changes = {"metadata": {"annotations": {submitter.SESSION: bound.session}}}
        yield Patch(
            resource=POD, target=dashboard.head, changes=changes, why="its sidecar may submit the job"
        )


def _replace_lost_submitter(attempt: Attempt) -> list[Stage]:
    """The whole Job goes: with a `podFailurePolicy` it would wait for ever for that pod to end.

    A survivor is harmless, since ours never submits twice.
    """
    found = attempt.submitter
    if found is None or found.job is None or found.job.terminating or not found.is_ours:
        return []
    for pod in found.pods:
        if attempt.judge.is_suspect(pod) and not pod.ended:
            verdict = attempt.judge.judge(pod, (), Testimony.DEAD)
            attempt.wake_at = earliest(attempt.wake_at, verdict.wake_at)
            if verdict.lost:
                why = verdict.cause.summary
                return [[verdict.recheck], [Delete(resource=SUBMITTER_JOB, target=found.job, why=why)]]
    return []
