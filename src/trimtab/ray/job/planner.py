"""From what is observed of one RayJob to what should be done about it.

Status is the record of intent. A pass either writes one transition, or does the work of the stored phase.
"""

from functools import partial

import msgspec

from trimtab.model.core import SERVICE, Custom
from trimtab.model.meta import Part, View
from trimtab.model.pod import POD
from trimtab.model.validation import InvalidSpec
from trimtab.planning import dependents
from trimtab.planning.cause import Cause
from trimtab.planning.conditions import unready
from trimtab.planning.kind import Kind, NestedWatch, Watch
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Action, Plan, Stage, set_finalizer, write_status
from trimtab.planning.reasons import Reason
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER, is_ours
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.cluster.features.gang.volcano import POD_GROUP
from trimtab.ray.job import cleanup, lifecycle, starting, status, stopping, validation
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.spec import Job, Phase, phase_in
from trimtab.ray.job.submitter import SUBMITTER_JOB, SUBMITTER_POD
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
        return _plan(JobContext(Job.read(subject, settings), observed=observed))
    except InvalidSpec as error:
        return _plan_invalid(observed, error)


def _plan(ctx: JobContext) -> Plan:
    job = ctx.job
    if job.phase is Phase.NEW:
        _validate(job)
    try:
        stages = _move(ctx) or [*stopping.clear_leftovers(ctx), *_work(ctx)]
    except InvalidSpec as error:
        stages, ctx.flaw = [], error
    wanted = status.current(ctx)
    urgent = status.is_urgent(job.subject.stored_status(), wanted)
    return Plan(stages, wanted, urgent, ctx.requests, ctx.wake_at, [each.resource for each in ctx.lacking])


def _validate(job: Job) -> None:
    """Only before a cluster is made, so that an attempt is not held up by an edit that it does not use."""
    if problems := validation.problems(job):
        raise InvalidSpec(problems)


def _move(ctx: JobContext) -> list[Stage]:
    job = ctx.job
    if job.phase is Phase.NEW and FINALIZER not in job.subject.metadata.finalizers:
        return [[set_finalizer(RAY_JOB, job.subject, FINALIZER, True)]]
    if (move := lifecycle.next_move(ctx)) is None:
        return []
    moved = status.after(ctx, *move)
    why = f"{job.phase or 'New'} → {phase_in(moved) or 'New'}. {move[1].summary}"
    notable = move[0].target in (Phase.COMPLETE, Phase.FAILED, Phase.SUSPENDING)
    write = write_status(RAY_JOB, job.subject, moved, why, noun=RAY_JOB.kind if notable else "")
    return [ctx.rechecks, [write] if write else []]


def _work(ctx: JobContext) -> list[Stage]:
    match ctx.job.phase:
        case Phase.INITIALIZING:
            if ctx.host is None:
                _validate(ctx.job)
            return starting.make_cluster(ctx)
        case Phase.WAITING:
            return [list(starting.keep_companions(ctx))]
        case Phase.RUNNING:
            return [list(starting.keep_companions(ctx)), *starting.submit(ctx)]
        case Phase.COMPLETE:
            return [list(cleanup.due(ctx))]
        case Phase.FAILED:
            stops = list(stopping.stop_after_failure(ctx))
            return [list(cleanup.due(ctx)), ctx.rechecks if stops else [], stops]
    return []


def _plan_invalid(observed: Observed, error: InvalidSpec) -> Plan:
    stored = observed.subject.stored_status()
    untried = not phase_in(stored) and "startTime" not in stored and not observed.paused
    advice = (
        "Correct the manifest, delete this RayJob and create it again." if untried else "Correct the spec."
    )
    cause = Cause(Reason.INVALID_SPEC, f"{error}.", advice)
    warning = Cause(Reason.INVALID_RAY_JOB_SPEC, cause.summary)
    return Plan(status=status.invalid(observed, cause, for_good=untried), urgent=True, warning=warning)


def _plan_deletion(observed: Observed, settings: Settings) -> Plan:
    subject = observed.subject
    release: list[Action] = []
    if FINALIZER in subject.metadata.finalizers:
        release.append(set_finalizer(RAY_JOB, subject, FINALIZER, False))
    try:
        ctx = JobContext(Job.read(subject, settings), observed=observed)
    except InvalidSpec:
        return Plan([release])
    actions = list(stopping.release_submitter(ctx))
    if not release or stopping.may_be_deleted(ctx):
        return Plan([actions, ctx.rechecks, release], requests=ctx.requests)
    cause = Cause(
        Reason.DELETING, "The RayJob goes once Ray has stopped the job, and within a minute in any case."
    )
    deleting = unready(subject.stored_status(), cause, subject.metadata.generation, observed.now)
    return Plan([actions], deleting, requests=ctx.requests, wake_at=ctx.wake_at)


class _Placement(Part, frozen=True):
    ray_cluster_name: str = ""


def _cluster_in_use(job: Custom) -> list[str]:
    placement = msgspec.json.decode(job.status, type=_Placement | None)
    return [placement.ray_cluster_name] if placement and placement.ray_cluster_name else []


def _is_head(pod: View) -> bool:
    return pod.metadata.labels.get(labels.NODE_TYPE) in (labels.HEAD, labels.RETIRED_HEAD)


def ray_job_kind(settings: Settings) -> Kind:
    watches = [
        Watch(SUBMITTER_JOB, labels.ORIGIN_NAME, label_names_parent=True),
        Watch(SUBMITTER_POD, labels.ORIGIN_NAME, label_names_parent=True),
        dependents.watch(SERVICE),
        dependents.watch(POD_GROUP, optional=True),
    ]
    clusters = NestedWatch(RAY_CLUSTER, [Watch(POD, labels.CLUSTER)], _cluster_in_use, _is_head)
    return Kind(RAY_JOB, watches, partial(plan, settings=settings), clusters, optional=True)
