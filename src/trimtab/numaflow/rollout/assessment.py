"""Whether a trial has passed. The record of that is upstream's `upgrading…Status`."""

from typing import NamedTuple

from trimtab.model.meta import Json, moment, timestamp
from trimtab.model.text import some
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import HPA, PIPELINE
from trimtab.numaflow.config import Schedule
from trimtab.numaflow.labels import State, TrialResult
from trimtab.numaflow.rollout import analysis, crashes, health, shapes
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext, state_of
from trimtab.numaflow.status import UP_TO_DATE
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason

SUCCESS, FAILURE, UNKNOWN = "Success", "Failure", "Unknown"
_SLOW = "If it is only slow, lengthen strategy.progressive.assessmentSchedule."


class Judgement(NamedTuple):
    passed: bool | None
    cause: Cause | None = None
    """Why it has failed, or what it waits for."""


def forced_by(ctx: RolloutContext, trial: Child) -> str:
    """Upstream's word for why this trial is promoted unjudged, if it is."""
    if trial.label(labels.FORCE_PROMOTE) is not None:
        return "force_promote"
    if ctx.strategy.progressive.force_promote:
        return "rollout_configuration"
    if not ctx.shape.can_ingest(trial.definition.spec):
        return "no_data_ingestion"
    has_hpa = any(each.manifest.get("kind") == HPA.kind for each in trial.definition.riders)
    return "progressive_unsupported" if ctx.shape is shapes.PIPELINE and has_hpa else ""


def judge(ctx: RolloutContext, trial: Child, promoted: Child, record: Json) -> Judgement:
    """Updates the record."""
    chosen = Schedule.parse(ctx.strategy.progressive.assessment_schedule)
    schedule = chosen or ctx.config.schedules[ctx.shape.config_key]
    start = (
        moment(
            record.setdefault("basicAssessmentStartTime", timestamp(trial.live.created_at + schedule.delay))
        )
        or 0
    )
    finding = crashes.examine(ctx, trial, UP_TO_DATE)
    trouble = health.of(ctx, trial, finding.cause).cause
    if trouble and record.get("failureReasons") != [trouble.summary]:
        record |= {"failureReasons": [trouble.summary], "childStatus": trial.live.status}
    if ctx.shape is shapes.ISB_SERVICE:
        return _by_its_pipelines(ctx, trial, trouble, finding.hopeless, start + schedule.end)
    if finding.hopeless:
        return _end_basic(ctx, record, Judgement(False, finding.cause))
    if record.get("basicAssessmentResult") != SUCCESS:
        basic = _end_basic(ctx, record, _window(ctx, trial, record, trouble, start, schedule))
        if not basic.passed:
            return basic
    if not ctx.strategy.analysis.templates:
        return Judgement(True)
    began_at = moment(record.get("basicAssessmentEndTime")) or ctx.now
    outcome = analysis.conduct(ctx, trial, promoted, began_at, record.get("analysis", {}))
    record["analysis"] = outcome.status
    return Judgement(outcome.passed, outcome.cause)


def _window(
    ctx: RolloutContext, trial: Child, record: Json, trouble: Cause | None, start: float, schedule: Schedule
) -> Judgement:
    """It passes on one unbroken period of health."""
    deadline, waiting = start + schedule.end, f"{trial.title} is on trial"
    if not ctx.wait_until(start):
        return Judgement(None, trouble or Cause(Reason.ASSESSING, f"{waiting}."))
    if trouble:
        record.pop("trialWindowStartTime", None)
        if not ctx.wait_until(deadline):
            return Judgement(None, trouble)
        return Judgement(False, _too_late(trouble.summary, schedule) if trouble.transient else trouble)
    since = moment(record.setdefault("trialWindowStartTime", timestamp(ctx.now))) or 0
    # A window that opens after the deadline means that nobody was watching, which is not the trial's fault.
    if since < deadline < since + schedule.period and ctx.wait_until(deadline):
        last = next(iter(record.get("failureReasons", ())), "")
        return Judgement(False, _too_late(f"{trial.title} became healthy too late. {last}".strip(), schedule))
    if ctx.wait_until(since + schedule.period):
        return Judgement(True)
    return Judgement(
        None, Cause(Reason.ASSESSING, f"{waiting}, and must stay healthy for {schedule.period} s.")
    )


def _too_late(summary: str, schedule: Schedule) -> Cause:
    overdue = f"It was not healthy for {schedule.period} s within {schedule.end} s."
    return Cause(Reason.ASSESSMENT_TIMED_OUT, f"{summary} {overdue}", _SLOW)


def _end_basic(ctx: RolloutContext, record: Json, judgement: Judgement) -> Judgement:
    if judgement.passed is not None:
        record["basicAssessmentResult"] = SUCCESS if judgement.passed else FAILURE
        record["basicAssessmentEndTime"] = timestamp(ctx.now)
    if judgement.passed:
        record.pop("failureReasons", None)
        record.pop("childStatus", None)
    return judgement


def _by_its_pipelines(
    ctx: RolloutContext, trial: Child, trouble: Cause | None, hopeless: bool, deadline: float
) -> Judgement:
    """An ISB service passes once every pipeline is promoted on it. A failure lasts as long as its cause."""
    users = [
        each
        for each in ctx.observed.secondary_objects(PIPELINE)
        if each.spec and each.spec.get(ISB_FIELD) == trial.name
    ]
    tried = (each for each in users if state_of(each) is State.TRIAL)
    if failed := sorted(
        each.name for each in tried if each.metadata.labels.get(labels.RESULT) == TrialResult.FAILED
    ):
        summary = f"Pipeline {some(failed)} failed its trial on {trial.title}."
        return Judgement(False, Cause(Reason.PIPELINE_TRIAL_FAILED, summary, "Its PipelineRollout says why."))
    if trouble:
        patience = ctx.config.schedules[shapes.PIPELINE.config_key].end
        lost = hopeless or (not users and ctx.wait_until(max(deadline, trial.live.created_at + patience)))
        return (
            Judgement(False, Cause(trouble.reason, trouble.summary, trouble.advice))
            if lost
            else Judgement(None, trouble)
        )
    elsewhere = {each.name for each in ctx.children if each is not trial}
    behind = [
        each.name for each, _ in pausing.in_service(ctx) if (each.spec or {}).get(ISB_FIELD) in elsewhere
    ]
    if behind:
        summary = f"{trial.title} waits for a successor of Pipeline {some(behind)} to pass its trial on it."
        return Judgement(None, Cause(Reason.ASSESSING, summary))
    return Judgement(True)
