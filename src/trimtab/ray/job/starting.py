"""The work of an attempt: its cluster, and then its one submission."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from trimtab.health.loss import Liveness
from trimtab.model.meta import Json
from trimtab.model.pod import POD
from trimtab.planning import dependents
from trimtab.planning.plan import Change, Create, Delete, Patch, Stage, earliest
from trimtab.ray import embedded, labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.cluster.annotations import NO_HEAD_RESTART
from trimtab.ray.job import gang, record, submitter
from trimtab.ray.job.context import JobContext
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
        metadata["annotations"][NO_HEAD_RESTART.key] = "true"
        submitter.add_sidecar(job, cluster, spec["headGroupSpec"]["template"]["spec"])
    return body


def make_cluster(ctx: JobContext) -> list[Stage]:
    """It is made from the spec as it stands now, with what Kueue added, and never updated."""
    job = ctx.job
    if job.selected_cluster or ctx.host is not None:
        return [list(keep_companions(ctx))]
    body = cluster_manifest(job)
    groups = list(gang.pod_groups(job, embedded.preview(body, job.settings)))
    if any(each.resource in ctx.observed.unavailable for each in groups):
        ctx.lacking += groups
        return []
    why = f"attempt {job.status.failed + 1} runs on it"
    create = Create(resource=RAY_CLUSTER, body=body, noun="RayCluster", why=why)
    return [list(dependents.converge(ctx.observed, RAY_JOB, groups)), [create]]


def keep_companions(ctx: JobContext) -> Iterator[Change]:
    job, host = ctx.job, ctx.host
    if host is None or host.cluster is None or job.selected_cluster:
        return
    service = embedded.stable_head_service(RAY_JOB, job.subject, host.cluster)
    yield from embedded.converge_services(ctx.observed, RAY_JOB, [service])
    yield from dependents.converge(ctx.observed, RAY_JOB, list(gang.pod_groups(job, host.cluster)))


def submit(ctx: JobContext) -> list[Stage]:
    """In HTTPMode the submission is an ask, which `JobContext` makes."""
    job, bound = ctx.job, ctx.record
    if bound is None:
        fresh = ctx.new_record()
        return [[record.write(job, fresh)]] if fresh else []
    if ctx.needs_submitting or _may_reattach(ctx):
        return [*_replace_lost_submitter(ctx), list(_start_submitter(ctx, bound))]
    return _replace_lost_submitter(ctx)


def _may_reattach(ctx: JobContext) -> bool:
    """A user's own command might submit again."""
    goes_on = ctx.report is not None and not ctx.has_ended_in_ray
    return goes_on and ctx.submitter is None and submitter.would_be_ours(ctx.job)


def _start_submitter(ctx: JobContext, bound: Record) -> Iterator[Change]:
    job, dashboard = ctx.job, ctx.dashboard
    if dashboard is None:
        return
    if job.spec.submission_mode == "K8sJobMode" and ctx.submitter is None:
        template = gang.submitter_template(job, dashboard.cluster)
        wanted = submitter.job_companion(job, dashboard.cluster, template, bound.session)
        for change in dependents.converge(ctx.observed, RAY_JOB, [wanted]):
            yield replace(change, noun="RayJobSubmitter")
    elif (
        job.spec.submission_mode == "SidecarMode"
        and submitter.SESSION not in dashboard.head.metadata.annotations
    ):
        changes = {"metadata": {"annotations": {submitter.SESSION: bound.session}}}
        yield Patch(
            resource=POD, target=dashboard.head, changes=changes, why="its sidecar may submit the job"
        )


def _replace_lost_submitter(ctx: JobContext) -> list[Stage]:
    """The whole Job goes: with a `podFailurePolicy` it would wait for ever for that pod to end.

    A survivor is harmless, since ours never submits twice.
    """
    found = ctx.submitter
    if found is None or found.job is None or found.job.terminating or not found.is_ours:
        return []
    for pod in found.pods:
        if ctx.judge.is_suspect(pod) and not pod.ended:
            verdict = ctx.judge.judge(pod, (), Liveness.DEAD)
            ctx.wake_at = earliest(ctx.wake_at, verdict.wake_at)
            if verdict.lost:
                why = verdict.cause.summary
                return [[verdict.recheck], [Delete(resource=SUBMITTER_JOB, target=found.job, why=why)]]
    return []
