"""What an unfinished job is waiting for, or what is wrong around it."""

import re

from trimtab.health.diagnosis import conclude
from trimtab.health.symptoms import symptoms_of
from trimtab.model.meta import View, timestamp
from trimtab.model.text import clean
from trimtab.planning import dependents
from trimtab.planning.cause import Cause
from trimtab.planning.plan import earliest
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import ReadChildEvents
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.spec import Phase
from trimtab.ray.job.submitter import Submitter
from trimtab.ray.log_errors import READER

_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_SUBMITTER_POD_SECONDS = 10


def obstacle(ctx: JobContext) -> Cause | None:
    """None for a job that runs in Ray, on a sound cluster."""
    failure = next((each.cause for each in ctx.observed.failed_writes), None)
    if ctx.flaw:
        failure = Cause(Reason.INVALID_SPEC, f"{ctx.flaw}.", "Correct the spec.")
    match ctx.job.phase:
        case Phase.INITIALIZING:
            return failure or _of_the_cluster(ctx)
        case Phase.WAITING:
            summary = f"The cluster waits for a job at {ctx.job.status.dashboard_url}."
            return _fault(ctx) or Cause(
                Reason.WAITING, summary, "Submit one, and put its id into spec.jobId."
            )
        case Phase.RUNNING:
            return None if ctx.has_ended_in_ray else _while_running(ctx, failure)
        case Phase.SUSPENDING | Phase.RETRYING:
            summary = "The last attempt's cluster and submitter are being removed."
            return failure or Cause(ctx.job.phase, summary, transient=True)
        case Phase.SUSPENDED:
            return _suspended(ctx)
    return failure or Cause(Reason.INITIALIZING, "An attempt is about to begin.")


def silence(ctx: JobContext) -> Cause | None:
    if ctx.silence is None:
        return None
    since, error = ctx.silence
    summary = f"Ray's dashboard has given no answer since {timestamp(since)} ({error})."
    if fault := _fault(ctx):
        return Cause(fault.reason, f"{fault.summary} {summary}", fault.advice)
    advice = "Check the head, and that network policies and the auth token let the operator reach it."
    return Cause(Reason.DASHBOARD_UNREACHABLE, summary, advice)


def _while_running(ctx: JobContext, failure: Cause | None) -> Cause | None:
    if cause := silence(ctx):
        return cause
    if ctx.ray_status == "PENDING":
        said = ctx.report.message if ctx.report else ctx.job.status.message
        return _fault(ctx) or Cause(Reason.PENDING, said or "Ray has not started the job.")
    if ctx.ray_status:
        return _fault(ctx) or failure
    stuck = _of_the_submitter(ctx, ctx.submitter) if ctx.submitter else None
    expected = Cause(Reason.SUBMITTING, f"Ray does not have job {ctx.job.status.job_id} yet.")
    return failure or stuck or _fault(ctx) or expected


def _of_the_cluster(ctx: JobContext) -> Cause | None:
    name = ctx.job.status.ray_cluster_name
    if ctx.host is not None:
        return ctx.host.trouble or Cause(Reason.INITIALIZING, f"RayCluster {name} is ready.")
    if ctx.lacking:
        return dependents.missing_api(ctx.observed, ctx.lacking[0])
    if ctx.job.selected_cluster:
        summary = f"There is no RayCluster {name}, which spec.clusterSelector names."
        return Cause(Reason.RAY_CLUSTER_NOT_FOUND, summary, "Create it.")
    return Cause(Reason.INITIALIZING, f"RayCluster {name} is being made.")


def _fault(ctx: JobContext) -> Cause | None:
    trouble = ctx.host.trouble if ctx.host else None
    return trouble if trouble and not trouble.transient else None


def _of_the_submitter(ctx: JobContext, submitter: Submitter) -> Cause | None:
    if submitter.job is None or submitter.ended_at is not None:
        return None
    now, live = ctx.observed.now, [pod for pod in submitter.pods if not (pod.ended or pod.terminating)]
    if not live and ctx.wait_until(submitter.job.created_at + _SUBMITTER_POD_SECONDS):
        return _why_no_pod(ctx, submitter.job, had_pods=bool(submitter.pods))
    symptoms = [symptom for pod in live if not pod.ready for symptom in symptoms_of(pod, now)]
    diagnosis = conclude(ctx.observed, symptoms, READER)
    ctx.requests += diagnosis.requests
    ctx.wake_at = earliest(ctx.wake_at, diagnosis.wake_at)
    cause = diagnosis.cause
    return cause if cause and (cause.reason == Reason.QUEUED or not cause.transient) else None


def _why_no_pod(ctx: JobContext, job: View, had_pods: bool) -> Cause | None:
    """The Job's controller says why only in an event."""
    ask = ReadChildEvents(job.uid, every=15)
    ctx.requests.append(ask)
    answer = ctx.observed.results.get(ask)
    refusal = clean(answer.value[-1].message, 600) if answer and answer.value else ""
    if had_pods and not refusal:  # It waits a while before it replaces a failed pod.
        return None
    # Each try has a new name, which would make the same refusal look like news.
    refusal = re.sub(r'^Error creating: pods "[^"]*" is', "its pod is", refusal).rstrip(".")
    summary = f"Job {job.name} has no pod{f': {refusal}' if refusal else ''}."
    reason = "QuotaExceeded" if "exceeded quota" in refusal else "SubmitterRefused"
    return Cause(reason, summary, "Make room for the submitter, or correct spec.submitterPodTemplate.")


def _suspended(ctx: JobContext) -> Cause:
    if queue := ctx.job.subject.metadata.labels.get(_QUEUE_LABEL):
        return Cause(Reason.QUEUED, f"The job waits for Kueue to admit it from queue {queue}.")
    return Cause(Reason.SUSPENDED, "The job is suspended.", "Set spec.suspend to false.")
