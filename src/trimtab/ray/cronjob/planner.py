"""From what is observed of one RayCronJob to the job that is due.

A job's name follows from its tick, so the API server refuses a second one. `lastScheduleTime` is written only
when that job is seen, and no job is cleared away before then. So a crash neither loses a tick nor repeats it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from trimtab.model.core import Custom
from trimtab.model.meta import Json, Key, moment, timestamp
from trimtab.model.validation import InvalidSpec
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.kind import Kind, Watch
from trimtab.planning.observed import PAUSE, Observed
from trimtab.planning.plan import Create, Delete, Plan, Recheck, Stage, earliest, write_status
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, Condition
from trimtab.ray import embedded
from trimtab.ray.api.job import RAY_CRON_JOB, RAY_JOB
from trimtab.ray.cronjob import schedule
from trimtab.ray.cronjob.spec import STARTING_DEADLINE, CronJob
from trimtab.ray.job.spec import FINISHED, Phase, phase_in
from trimtab.ray.settings import Settings

NAME_LABEL = "ray.io/cronjob-name"
TICK_ANNOTATION = "ray.io/cronjob-scheduled-timestamp"

_LAST = "lastScheduleTime"
_JOB_PROGRESS = (
    *("Initializing", "PodsStarting", "Queued", "Submitting", "Pending", "Running"),
    *("Suspended", "Suspending", "Resumed", "Cleared", "Retrying", "Waiting", "HeadStopping", "Deleting"),
)


def ray_cron_job_kind(settings: Settings) -> Kind:
    # Without a label: these are the objects that the RayJob kind has cached anyway.
    jobs = Watch(RAY_JOB, label="", optional=True)
    return Kind(RAY_CRON_JOB, [jobs], partial(plan, settings=settings), optional=True)


def plan(observed: Observed, settings: Settings) -> Plan:
    subject, stored = observed.subject, observed.subject.stored_status()
    if subject.terminating:
        return Plan()
    try:
        cron = CronJob.read(subject, settings)
    except InvalidSpec as error:
        cause = Cause(Reason.INVALID_SPEC, f"{error}.", "Correct it; until then no job is started.")
        return Plan(
            status=_status(observed, cause), warning=Cause(Reason.INVALID_RAY_CRON_JOB_SPEC, cause.summary)
        )
    jobs = sorted(observed.owned(RAY_JOB), key=_tick_of)
    last = moment(stored.get(_LAST)) or subject.created_at
    # Of the ticks that were missed, only the latest runs.
    tick = None if cron.suspended else schedule.latest(cron.schedule, last, observed.now)
    if (newest := _newest_run(cron, jobs, tick, observed.now)) > last:
        record = write_status(RAY_CRON_JOB, subject, stored | {_LAST: timestamp(newest)})
        return Plan([[*filter(None, [record])]])
    stages, hindrance = _start(cron, observed, jobs, last, tick) if tick else ([], None)
    if deletions := list(_old_history(cron, jobs)):
        stages.insert(0, deletions)
    next_tick = None if cron.suspended else cron.schedule.after(max(observed.now, last))
    deadline = tick + cron.starting_deadline if tick and cron.starting_deadline else None
    wake_at = earliest(next_tick, deadline + 0.1 if deadline and deadline >= observed.now else None)
    failure = next((each.cause for each in observed.failed_writes), None)
    trouble = _suspension(cron) or failure or hindrance or _trouble_of(jobs)
    return Plan(stages, _status(observed, trouble, next_tick), wake_at=wake_at)


def _newest_run(cron: CronJob, jobs: Sequence[Custom], tick: int | None, now: float) -> int:
    # After an edit of the schedule, a tick may fall in a minute that has had its job.
    if tick and any(job.name == _job_name(cron, tick) for job in jobs):
        return tick
    return max((each for each in map(_tick_of, jobs) if each <= now), default=0)


def _start(
    cron: CronJob, observed: Observed, jobs: Sequence[Custom], last: float, tick: int
) -> tuple[list[Stage], Cause | None]:
    run = f"The run for {timestamp(tick)}"
    if cron.starting_deadline is not None and observed.now > tick + cron.starting_deadline:
        return [], Cause(Reason.RUN_MISSED, f"{run} was skipped: its {STARTING_DEADLINE} had passed.")
    if RAY_JOB in observed.unavailable:
        return [], Cause(Reason.API_UNAVAILABLE, f"{run} cannot start. {observed.unavailable[RAY_JOB]}")
    active = [job for job in jobs if phase_in(job.stored_status()) not in FINISHED]
    # From an old view we might make a job again that has run, and been cleared away since.
    confirm = [Recheck(RAY_CRON_JOB, cron.subject.key, cron.subject)]
    previous = Key(cron.subject.key.namespace, _job_name(cron, int(last)))
    if cron.concurrency != "Allow" and all(job.key != previous for job in jobs):
        confirm.append(Recheck(RAY_JOB, previous, None))  # It may be running, and only late in the cache.
    if not active or cron.concurrency == "Allow":
        body, why = job_manifest(cron, tick), f"it is the run for {timestamp(tick)}"
        return [confirm, [Create(resource=RAY_JOB, body=body, noun="RayJob", why=why)]], None
    waits = Cause(Reason.RUN_DELAYED, f"{run} waits for RayJob {active[0].name}.")
    if cron.concurrency == "Forbid":
        return [], _trouble_of(active) or waits
    why = f"the run for {timestamp(tick)} replaces it"
    going = (job for job in active if not job.terminating)
    deletions = [Delete(resource=RAY_JOB, target=job, noun="RayJob", why=why) for job in going]
    return [confirm, deletions] if deletions else [], waits


def _old_history(cron: CronJob, jobs: Sequence[Custom]) -> Iterator[Delete]:
    limits = {(Phase.COMPLETE,): cron.successes_kept, (Phase.FAILED, Phase.INVALID): cron.failures_kept}
    for phases, kept in limits.items():
        if kept is not None:
            alike = [job for job in jobs if phase_in(job.stored_status()) in phases and not job.terminating]
            for job in alike[: max(len(alike) - kept, 0)]:
                why = f"the history keeps {kept} such jobs"
                yield Delete(
                    resource=RAY_JOB, target=job, noun="RayJob", why=why, retry_key="history", blocking=False
                )


def job_manifest(cron: CronJob, tick: int) -> Json:
    subject = cron.subject
    metadata = {
        "name": _job_name(cron, tick),
        "namespace": subject.metadata.namespace,
        "labels": {NAME_LABEL: subject.name},
        "annotations": embedded.settings_on(subject) | {TICK_ANNOTATION: timestamp(tick)},
        "ownerReferences": [RAY_CRON_JOB.owner_reference(subject)],
    }
    return {
        "apiVersion": RAY_JOB.api_version,
        "kind": RAY_JOB.kind,
        "metadata": metadata,
        "spec": cron.template,
    }


def _job_name(cron: CronJob, tick: int) -> str:
    return f"{cron.subject.name}-{tick // 60}"


def _tick_of(job: Custom) -> int:
    try:
        return int(moment(job.metadata.annotations.get(TICK_ANNOTATION)) or 0)
    except ValueError:
        return 0


def _suspension(cron: CronJob) -> Cause | None:
    return (
        Cause(Reason.SUSPENDED, "No job is started.", "Set spec.suspend to false.")
        if cron.suspended
        else None
    )


def _trouble_of(jobs: Sequence[Custom]) -> Cause | None:
    """The newest job's."""
    ready = conditions.find(jobs[-1].stored_status(), READY) if jobs else None
    if ready is None or ready["status"] == "True" or ready["reason"] in _JOB_PROGRESS:
        return None
    cause = conditions.cause_in(ready)
    return replace(cause, summary=f"RayJob {jobs[-1].name}: {cause.summary}")


def _status(observed: Observed, cause: Cause | None, next_tick: int | None = None) -> Json:
    stored, generation = observed.subject.stored_status(), observed.subject.metadata.generation
    cause = PAUSE if observed.paused else cause
    if cause is None:
        ready = Condition(READY, True, Reason.SCHEDULED, f"The next run is at {timestamp(next_tick or 0)}.")
    else:
        ready = Condition.because(READY, False, cause)
    facts = conditions.render([ready], stored, generation, observed.now)
    return stored | {"observedGeneration": generation, "conditions": facts}
