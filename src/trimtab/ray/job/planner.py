"""From what is observed of one RayJob to what should be done about it.

Status is the record of intent. A pass either writes one transition, or does the work of the stored phase.
"""

from trimtab.model.conditions import Cause, unready
from trimtab.model.observed import Observed
from trimtab.model.plan import Action, Plan, Stage, set_finalizer, write_status
from trimtab.model.validation import InvalidSpec
from trimtab.ray.api.cluster import is_ours
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.job import cleanup, lifecycle, running, status, stopping, validation
from trimtab.ray.job.attempt import Attempt
from trimtab.ray.job.spec import Job, Phase, phase_in
from trimtab.ray.settings import Settings

FINALIZER = "ray.io/rayjob-finalizer"


def plan(observed: Observed, settings: Settings) -> Plan:
    subject = observed.subject
    if not is_ours(subject):
        return Plan()
    if subject.terminating:
        return _plan_deletion(observed, settings)
    if phase_in(subject.stored_status()) == Phase.INVALID:
        return Plan()
    try:
        return _plan(Attempt(Job.read(subject, settings), observed=observed))
    except InvalidSpec as error:
        return _plan_invalid(observed, error)


def _plan(attempt: Attempt) -> Plan:
    job = attempt.job
    if job.phase is Phase.NEW:
        _validate(job)
    try:
        stages = _move(attempt) or [*stopping.clear_leftovers(attempt), *_work(attempt)]
    except InvalidSpec as error:
        stages, attempt.flaw = [], error
    wanted = status.current(attempt)
    urgent = status.is_urgent(job.subject.stored_status(), wanted)
    return Plan(
        stages, wanted, urgent, attempt.asks, attempt.wake_at, [each.resource for each in attempt.lacking]
    )


def _validate(job: Job) -> None:
    """Only before a cluster is made, so that an attempt is not held up by an edit that it does not use."""
    if problems := validation.problems(job):
        raise InvalidSpec(problems)


def _move(attempt: Attempt) -> list[Stage]:
    job = attempt.job
    if job.phase is Phase.NEW and FINALIZER not in job.subject.metadata.finalizers:
        return [[set_finalizer(RAY_JOB, job.subject, FINALIZER, True)]]
    if (move := lifecycle.next_move(attempt)) is None:
        return []
    moved = status.after(attempt, *move)
    why = f"{job.phase or 'New'} → {phase_in(moved) or 'New'}. {move[1].summary}"
    notable = move[0].target in (Phase.COMPLETE, Phase.FAILED, Phase.SUSPENDING)
    write = write_status(RAY_JOB, job.subject, moved, why, noun=RAY_JOB.kind if notable else "")
    return [attempt.rechecks, [write] if write else []]


def _work(attempt: Attempt) -> list[Stage]:
    match attempt.job.phase:
        case Phase.INITIALIZING:
            if attempt.host is None:
                _validate(attempt.job)
            return running.make_cluster(attempt)
        case Phase.WAITING:
            return [list(running.keep_companions(attempt))]
        case Phase.RUNNING:
            return [list(running.keep_companions(attempt)), *running.submit(attempt)]
        case Phase.COMPLETE:
            return [list(cleanup.due(attempt))]
        case Phase.FAILED:
            stops = list(stopping.stop_after_failure(attempt))
            return [list(cleanup.due(attempt)), attempt.rechecks if stops else [], stops]
    return []


def _plan_invalid(observed: Observed, error: InvalidSpec) -> Plan:
    stored = observed.subject.stored_status()
    untried = not phase_in(stored) and "startTime" not in stored and not observed.paused
    advice = (
        "Correct the manifest, delete this RayJob and create it again." if untried else "Correct the spec."
    )
    cause = Cause("InvalidSpec", f"{error}.", advice)
    warning = Cause("InvalidRayJobSpec", cause.summary)
    return Plan(status=status.invalid(observed, cause, for_good=untried), urgent=True, warning=warning)


def _plan_deletion(observed: Observed, settings: Settings) -> Plan:
    subject = observed.subject
    release: list[Action] = []
    if FINALIZER in subject.metadata.finalizers:
        release.append(set_finalizer(RAY_JOB, subject, FINALIZER, False))
    try:
        attempt = Attempt(Job.read(subject, settings), observed=observed)
    except InvalidSpec:
        return Plan([release])
    actions = list(stopping.release_submitter(attempt))
    if not release or stopping.may_be_deleted(attempt):
        return Plan([actions, attempt.rechecks, release], asks=attempt.asks)
    cause = Cause(
        "Deleting", "The RayJob goes once Ray has stopped the job, and within a minute in any case."
    )
    deleting = unready(subject.stored_status(), cause, subject.metadata.generation, observed.now)
    return Plan([actions], deleting, asks=attempt.asks, wake_at=attempt.wake_at)
