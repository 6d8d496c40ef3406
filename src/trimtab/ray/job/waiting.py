"""What an unfinished job is waiting for, or what is wrong around it."""

import re

from trimtab.health.diagnosis import conclude
from trimtab.health.symptoms import symptoms_of
from trimtab.model import companions
from trimtab.model.asks import ReadChildEvents
from trimtab.model.conditions import Cause, timestamp
from trimtab.model.meta import View
from trimtab.model.plan import earliest
from trimtab.model.text import clean
from trimtab.ray.job.attempt import Attempt
from trimtab.ray.job.spec import Phase
from trimtab.ray.job.submitter import Submitter
from trimtab.ray.log_errors import READER

_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_SUBMITTER_POD_SECONDS = 10


def obstacle(attempt: Attempt) -> Cause | None:
    """None for a job that runs in Ray, on a sound cluster."""
    failure = next((each.cause for each in attempt.observed.failed_writes), None)
    if attempt.flaw:
        failure = Cause("InvalidSpec", f"{attempt.flaw}.", "Correct the spec.")
    match attempt.job.phase:
        case Phase.INITIALIZING:
            return failure or _of_the_cluster(attempt)
        case Phase.WAITING:
            summary = f"The cluster waits for a job at {attempt.job.status.dashboard_url}."
            return _fault(attempt) or Cause("Waiting", summary, "Submit one, and put its id into spec.jobId.")
        case Phase.RUNNING:
            return None if attempt.has_ended_in_ray else _while_running(attempt, failure)
        case Phase.SUSPENDING | Phase.RETRYING:
            summary = "The last attempt's cluster and submitter are being removed."
            return failure or Cause(attempt.job.phase, summary, transient=True)
        case Phase.SUSPENDED:
            return _suspended(attempt)
    return failure or Cause("Initializing", "An attempt is about to begin.", transient=True)


def silence(attempt: Attempt) -> Cause | None:
    if attempt.silence is None:
        return None
    since, error = attempt.silence
    summary = f"Ray's dashboard has given no answer since {timestamp(since)} ({error})."
    if fault := _fault(attempt):
        return Cause(fault.reason, f"{fault.summary} {summary}", fault.advice)
    advice = "Check the head, and that network policies and the auth token let the operator reach it."
    return Cause("DashboardUnreachable", summary, advice)


def _while_running(attempt: Attempt, failure: Cause | None) -> Cause | None:
    if cause := silence(attempt):
        return cause
    if attempt.ray_status == "PENDING":
        said = attempt.report.message if attempt.report else attempt.job.status.message
        return _fault(attempt) or Cause("Pending", said or "Ray has not started the job.", transient=True)
    if attempt.ray_status:
        return _fault(attempt) or failure
    stuck = _of_the_submitter(attempt, attempt.submitter) if attempt.submitter else None
    expected = Cause("Submitting", f"Ray does not have job {attempt.job.status.job_id} yet.", transient=True)
    return failure or stuck or _fault(attempt) or expected


def _of_the_cluster(attempt: Attempt) -> Cause | None:
    name = attempt.job.status.ray_cluster_name
    if attempt.host is not None:
        return attempt.host.trouble or Cause("Initializing", f"RayCluster {name} is ready.", transient=True)
    if attempt.lacking:
        return companions.missing_api(attempt.observed, attempt.lacking[0])
    if attempt.job.selected_cluster:
        summary = f"There is no RayCluster {name}, which spec.clusterSelector names."
        return Cause("RayClusterNotFound", summary, "Create it.")
    return Cause("Initializing", f"RayCluster {name} is being made.", transient=True)


def _fault(attempt: Attempt) -> Cause | None:
    trouble = attempt.host.trouble if attempt.host else None
    return trouble if trouble and not trouble.transient else None


def _of_the_submitter(attempt: Attempt, submitter: Submitter) -> Cause | None:
    if submitter.job is None or submitter.ended_at is not None:
        return None
    now, live = attempt.observed.now, [pod for pod in submitter.pods if not (pod.ended or pod.terminating)]
    if not live and attempt.is_due(submitter.job.created_at + _SUBMITTER_POD_SECONDS):
        return _why_no_pod(attempt, submitter.job, had_pods=bool(submitter.pods))
    symptoms = [symptom for pod in live if not pod.ready for symptom in symptoms_of(pod, now)]
    diagnosis = conclude(attempt.observed, symptoms, READER)
    attempt.asks += diagnosis.asks
    attempt.wake_at = earliest(attempt.wake_at, diagnosis.wake_at)
    cause = diagnosis.cause
    return cause if cause and (cause.reason == "Queued" or not cause.transient) else None


def _why_no_pod(attempt: Attempt, job: View, had_pods: bool) -> Cause | None:
    """The Job's controller says why only in an event."""
    ask = ReadChildEvents(job.uid, every=15)
    attempt.asks.append(ask)
    answer = attempt.observed.answers.get(ask)
    refusal = clean(answer.value[-1].message, 600) if answer and answer.value else ""
    if had_pods and not refusal:  # It waits a while before it replaces a failed pod.
        return None
    # Each try has a new name, which would make the same refusal look like news.
    refusal = re.sub(r'^Error creating: pods "[^"]*" is', "its pod is", refusal).rstrip(".")
    summary = f"Job {job.name} has no pod{f': {refusal}' if refusal else ''}."
    reason = "QuotaExceeded" if "exceeded quota" in refusal else "SubmitterRefused"
    return Cause(reason, summary, "Make room for the submitter, or correct spec.submitterPodTemplate.")


def _suspended(attempt: Attempt) -> Cause:
    if queue := attempt.job.subject.metadata.labels.get(_QUEUE_LABEL):
        return Cause("Queued", f"The job waits for Kueue to admit it from queue {queue}.", transient=True)
    return Cause("Suspended", "The job is suspended.", "Set spec.suspend to false.")
