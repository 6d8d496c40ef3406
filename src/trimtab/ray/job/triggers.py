"""The conditions in the lifecycle's table. Each gives the cause of its transition, or None."""

from trimtab.health.diagnosis import why_ended
from trimtab.model.conditions import Cause, timestamp
from trimtab.model.meta import seconds
from trimtab.model.text import clean
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.job import ray_api, waiting
from trimtab.ray.job.attempt import Attempt
from trimtab.ray.job.submitter import CONTAINER, SUBMITTER_JOB, Submitter
from trimtab.ray.log_errors import READER

ENDED_SUBMITTER_SECONDS = 30
_CLOCK_SLACK_SECONDS = 2
"""Kubernetes' times are whole seconds, and from another clock."""


def always(_: Attempt) -> Cause:
    return Cause("Initializing", "An attempt begins.")


def suspension_is_asked(attempt: Attempt) -> Cause | None:
    """An edit cannot suspend a job on a selected cluster: nothing would stop it, and it would run twice."""
    asked = attempt.job.spec.suspend and not attempt.job.selected_cluster
    return Cause("Suspended", "spec.suspend is true.") if asked else None


def resumption_is_asked(attempt: Attempt) -> Cause | None:
    return None if attempt.job.spec.suspend else Cause("Resumed", "spec.suspend is false.")


def cluster_is_ready(attempt: Attempt) -> Cause | None:
    host = attempt.host
    ready = host and host.cluster and host.status.get("state") == "ready" and not host.view.terminating
    return Cause("Running", "The cluster is ready.") if ready else None


def user_may_submit(attempt: Attempt) -> Cause | None:
    return cluster_is_ready(attempt) if attempt.job.spec.submission_mode == "InteractiveMode" else None


def job_id_is_given(attempt: Attempt) -> Cause | None:
    return Cause("Running", "spec.jobId names the job.") if attempt.job.spec.job_id else None


def attempt_is_cleared(attempt: Attempt) -> Cause | None:
    """Pods do not count: one on a lost node would stay for ever."""
    left = [*attempt.observed.owned(RAY_CLUSTER), *attempt.observed.owned(SUBMITTER_JOB)]
    return None if left else Cause("Cleared", "The attempt's cluster and submitter are gone.")


# Ray's word.


def job_has_completed(attempt: Attempt) -> Cause | None:
    if attempt.ray_status in ("SUCCEEDED", "STOPPED") and _log_is_delivered(attempt):
        return Cause(attempt.ray_status.title(), _ray_message(attempt))
    return None


def job_has_failed(attempt: Attempt) -> Cause | None:
    if attempt.ray_status == "FAILED" and _log_is_delivered(attempt):
        return Cause("AppFailed", _ray_message(attempt), _where_the_log_is(attempt))
    return None


def _ray_message(attempt: Attempt) -> str:
    said = attempt.report.message if attempt.report else attempt.job.status.message
    return said or f"Ray reports the job as {attempt.ray_status}."


def _log_is_delivered(attempt: Attempt) -> bool:
    """The submitter's log is the only copy that outlasts the cluster, so it gets time to finish."""
    job, submitter = attempt.job, attempt.submitter
    if submitter is None or submitter.ended_at is not None or job.spec.suspend or attempt.loss:
        return True
    if any(map(attempt.judge.is_suspect, submitter.pods)):
        return True
    ended_at = seconds(job.status.ray_job_info.end_time or job.status.start_time)
    if attempt.report and attempt.report.end_time:
        ended_at = attempt.report.end_time / 1000
    return attempt.is_due(ended_at + job.settings.submitter_grace)


def _where_the_log_is(attempt: Attempt) -> str:
    submitter = attempt.submitter
    if submitter is None:
        return "Read its log in Ray's dashboard."
    source = f"job/{submitter.job.name}" if submitter.job else f"{submitter.pods[0].name} -c {CONTAINER}"
    return f"Read its log: kubectl logs {source}"


# Deadlines.


def time_is_up(attempt: Attempt) -> Cause | None:
    if attempt.has_ended_in_ray:
        return None
    return _overdue(attempt, "activeDeadlineSeconds", attempt.job.spec.active_deadline_seconds)


def start_is_overdue(attempt: Attempt) -> Cause | None:
    return _overdue(attempt, "preRunningDeadlineSeconds", attempt.job.spec.pre_running_deadline_seconds)


def _overdue(attempt: Attempt, field: str, limit: int | None) -> Cause | None:
    if limit is None or not attempt.is_due(seconds(attempt.job.status.start_time) + limit):
        return None
    # The cluster may be deleted next, and its cause with it.
    obstacle = waiting.obstacle(attempt) or Cause("", "")
    summary = f"The RayJob has passed the {field}, {limit} s. {obstacle.summary}".strip()
    return Cause("DeadlineExceeded", summary, obstacle.advice or f"Raise spec.{field}.")


# Failures around the job.


def head_is_lost(attempt: Attempt) -> Cause | None:
    if not attempt.loss:
        return None
    summary = f"The head was lost, and the job with it: {attempt.loss}."
    return Cause("HeadLost", summary, "Set spec.backoffLimit to have such a job run again.")


def submission_has_failed(attempt: Attempt) -> Cause | None:
    answer, submitter = attempt.submission, attempt.submitter
    # Ray may answer a repeat with a 400 too, so it must also say afterwards that it has no such job.
    if (
        answer
        and answer.http_status == 400
        and attempt.was_unknown_to_ray_after((answer.failing_since or 0) + 1)
    ):
        summary = f"Ray refused the job: {ray_api.refusal(answer.complaint)}"
        return Cause("SubmissionFailed", summary, "Correct the spec.")
    if submitter and submitter.failure and _ended_without_submitting(attempt, submitter):
        return _why_it_failed(attempt, submitter)
    return None


def sidecar_has_failed(attempt: Attempt) -> Cause | None:
    """It is never restarted, and without it the head never becomes ready."""
    submitter = attempt.submitter
    if submitter and submitter.job is None and submitter.failure:
        return _why_it_failed(attempt, submitter)
    return None


def job_is_missing(attempt: Attempt) -> Cause | None:
    submitter, job_id = attempt.submitter, attempt.job.status.job_id
    if _was_deleted_from_ray(attempt):
        return Cause("JobMissing", f"Job {job_id} was deleted from Ray before its end was seen.")
    if submitter and not submitter.failure and _ended_without_submitting(attempt, submitter):
        advice = "Have the command submit with --submission-id $RAY_JOB_SUBMISSION_ID."
        return Cause("JobMissing", f"The submitter has finished, but Ray has no job {job_id}.", advice)
    # Nobody but the user would submit it, and a head that was lost before the record leaves no other sign.
    since, limit = attempt.unknown_to_ray_since, attempt.job.settings.job_silence_limit
    if attempt.job.spec.submission_mode == "InteractiveMode" and since and attempt.is_due(since + limit):
        summary = f"Ray has had no job {job_id} for {limit:g} s: the id is wrong, or the head was lost."
        return Cause("JobMissing", summary, "Create the RayJob again, and submit to its cluster.")
    return None


def submitter_was_ended(attempt: Attempt) -> Cause | None:
    """Ours never succeeds while the job runs, so somebody marked it finished. Others do, and that is fine."""
    submitter = attempt.submitter
    if not (submitter and submitter.job and submitter.is_ours) or submitter.failure or not submitter.ended_at:
        return None
    if not attempt.is_due(submitter.ended_at + ENDED_SUBMITTER_SECONDS) or attempt.report is None:
        return None
    summary = (
        f"The RayJob submitter finished at {timestamp(submitter.ended_at)} but the ray job did not reach "
        f"terminal state within {ENDED_SUBMITTER_SECONDS}s."
    )
    return Cause("SubmitterEnded", summary, f"Find out what marked Job {submitter.job.name} as complete.")


def ray_stays_silent(attempt: Attempt) -> Cause | None:
    if attempt.silence is None or attempt.cannot_ask:
        return None
    # Whether a head on a silent node is lost is for the cluster's planner to say.
    if attempt.host and any(map(attempt.judge.is_suspect, attempt.host.pods)):
        return None
    since, _ = attempt.silence
    due = attempt.is_due(since + attempt.job.settings.job_silence_limit)
    return waiting.silence(attempt) if due else None


def _was_deleted_from_ray(attempt: Attempt) -> bool:
    """Another operator may have stored Ray's word, so our last 404 may be from before the submission."""
    status = attempt.job.status
    if not status.job_status or attempt.session is None:
        return False
    return attempt.was_unknown_to_ray_after(seconds(status.ray_job_info.start_time) + _CLOCK_SLACK_SECONDS)


def _ended_without_submitting(attempt: Attempt, submitter: Submitter) -> bool:
    if submitter.ended_at is None or not attempt.needs_submitting:
        return False
    return attempt.was_unknown_to_ray_after(submitter.ended_at + _CLOCK_SLACK_SECONDS)


def _why_it_failed(attempt: Attempt, submitter: Submitter) -> Cause | None:
    """None while a log is being read."""
    opening, advice = "The submitter failed before Ray had the job", _where_the_log_is(attempt)
    pod = max(submitter.pods, key=lambda pod: pod.created_at, default=None)
    stops = (each.state.terminated for each in pod.status.container_statuses) if pod else ()
    if submitter.is_ours and (said := next((stop.message for stop in stops if stop and stop.message), "")):
        return Cause("SubmissionFailed", f"{opening}: {clean(said, 600)}", advice)
    if pod is None or not pod.ended:
        return Cause("SubmissionFailed", f"{opening}: {clean(submitter.failure, 300)}.", advice)
    diagnosis = why_ended(attempt.observed, pod, READER)
    attempt.asks += diagnosis.asks
    return diagnosis.cause and Cause("SubmissionFailed", f"{opening}. {diagnosis.cause.summary}", advice)
