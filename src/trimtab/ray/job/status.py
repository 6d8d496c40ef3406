"""A RayJob's status. Its fields keep KubeRay's meanings, and `Ready` is ours."""

from trimtab.model.digest import name_suffix
from trimtab.model.meta import Json, timestamp
from trimtab.model.text import clean
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.observed import PAUSE, Observed
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, Condition
from trimtab.ray import embedded
from trimtab.ray.job import diagnosis
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.lifecycle import Transition
from trimtab.ray.job.spec import ENDED_IN_RAY, Phase, phase_in

SILENT_SINCE = "jobStatusCheckFailureStartTime"

_OF_ONE_ATTEMPT = (
    *("jobId", "jobStatus", "rayJobInfo", "reason", "message", SILENT_SINCE),
    *("rayClusterName", "rayClusterStatus", "dashboardURL"),
)


def current(ctx: JobContext) -> Json:
    """For a job that stays in its phase."""
    status, phase = _with_news(ctx), ctx.job.phase
    if phase in (Phase.COMPLETE, Phase.FAILED):
        return _finish(ctx.observed, status, _final_verdict(ctx.observed, status))
    cause = diagnosis.obstacle(ctx)
    if phase is Phase.RUNNING and cause and cause.transient and not _is_informed(ctx):
        return status  # A new leader has no answers yet, and its predecessor's word is the latest.
    if phase is not Phase.RETRYING:  # There it still tells why the attempt failed.
        # Ray's own message stays while only the cluster is in trouble.
        keeps_rays = ctx.ray_status and not ctx.silence
        status |= {"message": clean(cause.message, 2000)} if cause and not keeps_rays else {}
    if cause is None:
        ready = Condition(READY, True, Reason.RUNNING, f"Ray reports the job as {ctx.ray_status}.")
    else:
        ready = Condition.because(READY, False, PAUSE if ctx.observed.paused and cause.transient else cause)
    return _finish(ctx.observed, status, ready)


def after(ctx: JobContext, transition: Transition, cause: Cause) -> Json:
    job, target, now = ctx.job, transition.target, timestamp(ctx.observed.now)
    status = _with_news(ctx) | {"message": clean(cause.message, 2000)}
    if target is Phase.FAILED:
        status |= {"failed": job.status.failed + 1, "reason": transition.reason}
        if transition.may_retry and job.status.failed < job.spec.backoff_limit:
            target = Phase.RETRYING
    match target:
        case Phase.NEW | Phase.SUSPENDED:
            status = {name: value for name, value in status.items() if name not in _OF_ONE_ATTEMPT}
        case Phase.INITIALIZING:
            status |= _identity(ctx) | {"startTime": now}
        case Phase.WAITING | Phase.RUNNING:
            status |= _address(ctx) | ({"jobId": job.spec.job_id} if job.phase is Phase.WAITING else {})
        case Phase.COMPLETE | Phase.FAILED:
            succeeded = target is Phase.COMPLETE and ctx.ray_status == "SUCCEEDED"
            status |= {"endTime": now, "succeeded": job.status.succeeded + succeeded}
    ready = Condition.because(READY, target is Phase.COMPLETE, cause)
    return _finish(ctx.observed, status | {"jobDeploymentStatus": target.value}, ready)


def invalid(observed: Observed, cause: Cause, *, for_good: bool) -> Json:
    status = observed.subject.stored_status() | {"message": clean(cause.message, 2000)}
    if for_good:
        status |= {"jobDeploymentStatus": Phase.INVALID.value, "reason": Phase.INVALID.value}
    return _finish(observed, status, Condition.because(READY, False, cause))


def implied_ready(status: Json) -> Json | None:
    """The Ready condition that the other fields imply, for a CRD that keeps no conditions."""
    phase, in_ray = phase_in(status), status.get("jobStatus")
    if not phase:
        return None
    runs = phase == Phase.RUNNING and in_ray in ("RUNNING", *ENDED_IN_RAY) and SILENT_SINCE not in status
    of_cluster = conditions.find(status.get("rayClusterStatus") or {}, READY)
    if runs and in_ray == "RUNNING" and of_cluster and of_cluster["status"] != "True":
        return of_cluster
    holds = runs or phase == Phase.COMPLETE
    return {
        "status": str(holds),
        "reason": status.get("reason") or phase,
        "message": status.get("message", ""),
    }


def is_urgent(stored: Json, status: Json) -> bool:
    """That Ray has had the job is what keeps it from being submitted again."""
    return stored.get("jobStatus") != status.get("jobStatus")


def _is_informed(ctx: JobContext) -> bool:
    return ctx.has_heard or ctx.record is None


def _with_news(ctx: JobContext) -> Json:
    status, phase = ctx.job.subject.stored_status(), ctx.job.phase
    if phase in (Phase.INITIALIZING, Phase.WAITING, Phase.RUNNING) and ctx.host:
        status["rayClusterStatus"] = ctx.host.status
    if phase is not Phase.RUNNING:
        return status
    if report := ctx.report:
        times = {"startTime": report.start_time, "endTime": report.end_time}
        info = {name: timestamp(moment / 1000) for name, moment in times.items() if moment}
        status |= {"jobStatus": report.status, "message": report.message, "rayJobInfo": info}
    if ctx.silence and not ctx.cannot_ask:
        status[SILENT_SINCE] = timestamp(ctx.silence[0])
    elif ctx.has_heard or ctx.cannot_ask:
        status.pop(SILENT_SINCE, None)
    return status


def _identity(ctx: JobContext) -> Json:
    job, seed = ctx.job, f"{ctx.observed.seed:x}"
    identity = {"rayClusterName": job.selected_cluster or f"{job.name}-{name_suffix(seed, 'cluster')}"}
    if job.spec.submission_mode != "InteractiveMode":
        identity["jobId"] = job.spec.job_id or f"{job.name}-{name_suffix(seed, 'job')}"
    return identity


def _address(ctx: JobContext) -> Json:
    cluster = ctx.host.cluster if ctx.host else None
    return {"dashboardURL": f"{cluster.head_host}:{embedded.dashboard_port(cluster)}"} if cluster else {}


def _final_verdict(observed: Observed, status: Json) -> Condition:
    """The reason that the last transition gave is kept, where the CRD keeps conditions."""
    complete = status["jobDeploymentStatus"] == Phase.COMPLETE
    if failures := observed.failed_writes:
        return Condition.because(READY, False, failures[0].cause)
    stored, message = conditions.find(status, READY) or {}, status.get("message", "")
    fallback = status.get("reason") or status.get("jobStatus", "").title() or status["jobDeploymentStatus"]
    return Condition(
        READY, complete, stored["reason"] if stored.get("message") == message else fallback, message
    )


def _finish(observed: Observed, status: Json, ready: Condition) -> Json:
    stored, generation = observed.subject.stored_status(), observed.subject.metadata.generation
    facts = [ready, *([Condition.because(PAUSE.reason, True, PAUSE)] if observed.paused else [])]
    ours = {
        "observedGeneration": generation,
        "conditions": conditions.render(facts, stored, generation, observed.now),
    }
    present = {name: value for name, value in status.items() if value not in ("", {}, None)}
    return {"succeeded": 0, "failed": 0} | present | ours
