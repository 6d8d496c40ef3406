"""Ends what an attempt left running: after a failure, before another attempt, or on deletion."""

from collections.abc import Iterator

from trimtab.model.meta import seconds
from trimtab.planning.plan import Action, Change, Delete, Recheck, Stage, release_owner
from trimtab.planning.requests import Outcome
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.cluster.features.gang.volcano import POD_GROUP
from trimtab.ray.dashboard import jobs
from trimtab.ray.job import record, submitter
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.spec import FINISHED, Phase
from trimtab.ray.job.submitter import SUBMITTER_JOB, SUBMITTER_POD

PATIENCE_SECONDS = 300
DELETION_PATIENCE_SECONDS = 30
LATE_SUBMISSION_SECONDS = 10
"""A submission may be on its way while we ask, so Ray's "no such job" counts only after this long."""

_BETWEEN_ATTEMPTS = (Phase.NEW, Phase.SUSPENDING, Phase.SUSPENDED, Phase.RETRYING)


def clear_leftovers(ctx: JobContext) -> list[Stage]:
    """Removes whatever belongs to no attempt under way."""
    job, observed = ctx.job, ctx.observed
    between = job.phase in _BETWEEN_ATTEMPTS
    why = "the job is suspended" if job.phase is Phase.SUSPENDING else "its attempt is over"
    deletions = [
        Delete(resource=RAY_CLUSTER, target=each, noun="RayCluster", why=why)
        for each in observed.owned(RAY_CLUSTER)
        if between or each.name != job.status.ray_cluster_name
    ]
    deletions += (
        Delete(resource=SUBMITTER_JOB, target=each, noun="RayJobSubmitter", why=why)
        for each in observed.owned(SUBMITTER_JOB)
        if between or submitter.is_of_another_attempt(job, each) or _may_submit_too_late(ctx)
    )
    if between or (job.phase in FINISHED and ctx.host is None):  # It would keep its share of the queue.
        deletions += (Delete(resource=POD_GROUP, target=each, why=why) for each in observed.owned(POD_GROUP))
    deletions = [each for each in deletions if not each.target.terminating]
    # To an old view of the job, the next attempt's objects look like leftovers.
    return [[Recheck(RAY_JOB, job.subject.key, job.subject)], deletions] if deletions else []


def stop_after_failure(ctx: JobContext) -> Iterator[Change]:
    """A job that counts as failed must not run on. Dropping the record says that this is seen to."""
    if ctx.record is None or ctx.has_ended_in_ray:
        return
    if _is_stopped(ctx, seconds(ctx.job.status.end_time), PATIENCE_SECONDS):
        yield record.write(ctx.job, None)


def may_be_deleted(ctx: JobContext) -> bool:
    metadata = ctx.job.subject.metadata
    if ctx.record is None or ctx.has_ended_in_ray or "orphan" in metadata.finalizers:
        return True
    since = seconds(metadata.deletion_timestamp)
    # A cluster of its own goes next, and takes the job with it. So one try is enough.
    patience = DELETION_PATIENCE_SECONDS if ctx.job.selected_cluster else 0
    return _is_stopped(ctx, since, patience) or ctx.wait_until(since + 2 * DELETION_PATIENCE_SECONDS)


def release_submitter(ctx: JobContext) -> Iterator[Action]:
    """For a RayJob that is being deleted."""
    found = ctx.submitter
    if found is None or found.job is None or "orphan" in ctx.job.subject.metadata.finalizers:
        return
    if _may_submit_too_late(ctx) and not found.job.terminating:
        yield Delete(
            resource=SUBMITTER_JOB, target=found.job, why="the RayJob is being deleted", blocking=False
        )
    why = "its node cannot confirm the deletion, which must not hold up the job's"
    lost = (pod for pod in found.pods if pod.terminating and ctx.judge.is_suspect(pod))
    yield from filter(None, (release_owner(SUBMITTER_POD, pod, why) for pod in lost))


def _may_submit_too_late(ctx: JobContext) -> bool:
    job, found = ctx.job, ctx.submitter
    over = job.phase is Phase.FAILED or job.subject.terminating
    return over and found is not None and found.ended_at is None and not job.status.job_status


def _is_stopped(ctx: JobContext, since: float, patience: float) -> bool:
    """Asks Ray to stop the job. True when that is done, needless, or has failed for `patience` seconds."""
    if ctx.loss:
        return True
    if ctx.dashboard is None:
        return ctx.wait_until(since + patience)
    job_id = ctx.job.status.job_id
    answer = ctx.send(f"{jobs.job_path(job_id)}/stop", b"{}", f"job {job_id} is stopped")
    if answer is None:
        return False
    if answer.http_status == 404 and answer.at >= since + LATE_SUBMISSION_SECONDS:
        return True
    return answer.outcome is Outcome.ANSWERED or answer.at >= (answer.failing_since or answer.at) + patience
