"""Whether a trial has passed. The record of that is upstream's `upgrading…Status`."""

from typing import NamedTuple

from trimtab.model.conditions import Cause, moment, timestamp
from trimtab.model.meta import Json
from trimtab.model.text import some
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import HPA, PIPELINE
from trimtab.numaflow.config import Schedule
from trimtab.numaflow.labels import Result, State
from trimtab.numaflow.rollout import analysis, crashes, health, shapes
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.scene import Scene, state_of
from trimtab.numaflow.status import UP_TO_DATE

SUCCESS, FAILURE, UNKNOWN = "Success", "Failure", "Unknown"
_SLOW = "If it is only slow, lengthen strategy.progressive.assessmentSchedule."


class Judgement(NamedTuple):
    passed: bool | None
    cause: Cause | None = None
    """Why it has failed, or what it waits for."""


def forced_by(scene: Scene, trial: Child) -> str:
    """Upstream's word for why this trial is promoted unjudged, if it is."""
    if trial.label(labels.FORCE_PROMOTE) is not None:
        return "force_promote"
    if scene.strategy.progressive.force_promote:
        return "rollout_configuration"
    if not scene.shape.can_ingest(trial.definition.spec):
        return "no_data_ingestion"
    has_hpa = any(each.manifest.get("kind") == HPA.kind for each in trial.definition.riders)
    return "progressive_unsupported" if scene.shape is shapes.PIPELINE and has_hpa else ""


def judge(scene: Scene, trial: Child, promoted: Child, record: Json) -> Judgement:
    """Updates the record."""
    chosen = Schedule.parse(scene.strategy.progressive.assessment_schedule)
    schedule = chosen or scene.config.schedules[scene.shape.config_key]
    start = (
        moment(
            record.setdefault("basicAssessmentStartTime", timestamp(trial.live.created_at + schedule.delay))
        )
        or 0
    )
    finding = crashes.examine(scene, trial, UP_TO_DATE)
    trouble = health.of(scene, trial, finding.cause).cause
    if trouble and record.get("failureReasons") != [trouble.summary]:
        record |= {"failureReasons": [trouble.summary], "childStatus": trial.live.status}
    if scene.shape is shapes.ISB_SERVICE:
        return _by_its_pipelines(scene, trial, trouble, finding.hopeless, start + schedule.end)
    if finding.hopeless:
        return _end_basic(scene, record, Judgement(False, finding.cause))
    if record.get("basicAssessmentResult") != SUCCESS:
        basic = _end_basic(scene, record, _window(scene, trial, record, trouble, start, schedule))
        if not basic.passed:
            return basic
    if not scene.strategy.analysis.templates:
        return Judgement(True)
    began_at = moment(record.get("basicAssessmentEndTime")) or scene.now
    outcome = analysis.conduct(scene, trial, promoted, began_at, record.get("analysis", {}))
    record["analysis"] = outcome.status
    return Judgement(outcome.passed, outcome.cause)


def _window(
    scene: Scene, trial: Child, record: Json, trouble: Cause | None, start: float, schedule: Schedule
) -> Judgement:
    """It passes on one unbroken period of health."""
    deadline, waiting = start + schedule.end, f"{trial.title} is on trial"
    if not scene.is_due(start):
        return Judgement(None, trouble or Cause("Assessing", f"{waiting}.", transient=True))
    if trouble:
        record.pop("trialWindowStartTime", None)
        if not scene.is_due(deadline):
            return Judgement(None, trouble)
        return Judgement(False, _too_late(trouble.summary, schedule) if trouble.transient else trouble)
    since = moment(record.setdefault("trialWindowStartTime", timestamp(scene.now))) or 0
    # A window that opens after the deadline means that nobody was watching, which is not the trial's fault.
    if since < deadline < since + schedule.period and scene.is_due(deadline):
        last = next(iter(record.get("failureReasons", ())), "")
        return Judgement(False, _too_late(f"{trial.title} became healthy too late. {last}".strip(), schedule))
    if scene.is_due(since + schedule.period):
        return Judgement(True)
    return Judgement(
        None, Cause("Assessing", f"{waiting}, and must stay healthy for {schedule.period} s.", transient=True)
    )


def _too_late(summary: str, schedule: Schedule) -> Cause:
    overdue = f"It was not healthy for {schedule.period} s within {schedule.end} s."
    return Cause("AssessmentTimedOut", f"{summary} {overdue}", _SLOW)


def _end_basic(scene: Scene, record: Json, judgement: Judgement) -> Judgement:
    if judgement.passed is not None:
        record["basicAssessmentResult"] = SUCCESS if judgement.passed else FAILURE
        record["basicAssessmentEndTime"] = timestamp(scene.now)
    if judgement.passed:
        record.pop("failureReasons", None)
        record.pop("childStatus", None)
    return judgement


def _by_its_pipelines(
    scene: Scene, trial: Child, trouble: Cause | None, hopeless: bool, deadline: float
) -> Judgement:
    """An ISB service passes once every pipeline is promoted on it. A failure lasts as long as its cause."""
    users = [
        each
        for each in scene.observed.around(PIPELINE)
        if each.spec and each.spec.get(ISB_FIELD) == trial.name
    ]
    tried = (each for each in users if state_of(each) is State.TRIAL)
    if failed := sorted(
        each.name for each in tried if each.metadata.labels.get(labels.RESULT) == Result.FAILED
    ):
        summary = f"Pipeline {some(failed)} failed its trial on {trial.title}."
        return Judgement(False, Cause("PipelineTrialFailed", summary, "Its PipelineRollout says why."))
    if trouble:
        patience = scene.config.schedules[shapes.PIPELINE.config_key].end
        lost = hopeless or (not users and scene.is_due(max(deadline, trial.live.created_at + patience)))
        return (
            Judgement(False, Cause(trouble.reason, trouble.summary, trouble.advice))
            if lost
            else Judgement(None, trouble)
        )
    elsewhere = {each.name for each in scene.children if each is not trial}
    behind = [
        each.name for each, _ in pausing.in_service(scene) if (each.spec or {}).get(ISB_FIELD) in elsewhere
    ]
    if behind:
        summary = f"{trial.title} waits for a successor of Pipeline {some(behind)} to pass its trial on it."
        return Judgement(None, Cause("Assessing", summary, transient=True))
    return Judgement(True)
