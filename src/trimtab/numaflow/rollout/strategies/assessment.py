"""Decides whether a trial has passed, and keeps the record of that in upstream's `upgrading…Status`."""

from trimtab.model import Json, moment, timestamp
from trimtab.numaflow import labels
from trimtab.numaflow.config import Schedule
from trimtab.numaflow.rollout import health
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.strategies import analysis
from trimtab.numaflow.rollout.strategies.records import RESULTS, SUCCESS
from trimtab.numaflow.rollout.workload import Assessment
from trimtab.planning import UP_TO_DATE, Cause, Reason


def forced_by(ctx: RolloutContext, trial: Child) -> str:
    """Upstream's word for why this trial is promoted without an assessment, if it is."""
    if trial.label(labels.FORCE_PROMOTE) is not None:
        return "force_promote"
    if ctx.strategy.progressive.force_promote:
        return "rollout_configuration"
    if not ctx.workload.can_ingest(trial.definition.spec):
        return "no_data_ingestion"
    return "" if ctx.workload.supports_trial(trial.definition) else "progressive_unsupported"


def schedule_of(ctx: RolloutContext, trial: Child, record: Json) -> tuple[Schedule, float]:
    """The trial's schedule and the start of its assessment, which is recorded."""
    chosen = Schedule.parse(ctx.strategy.progressive.assessment_schedule)
    schedule = chosen or ctx.config.schedules[ctx.workload.config_key]
    start = record.setdefault("basicAssessmentStartTime", timestamp(trial.live.created_at + schedule.delay))
    return schedule, moment(start) or 0


def examine(ctx: RolloutContext, trial: Child, record: Json) -> tuple[Cause | None, Cause | None]:
    """Records the trial's health. Returns why it is unhealthy, and its crash loop if it has one."""
    pods = health.diagnose_pods(ctx, trial, UP_TO_DATE)
    unhealthy = health.of(ctx, trial, pods.cause).cause
    if unhealthy and record.get("failureReasons") != [unhealthy.summary]:
        record |= {"failureReasons": [unhealthy.summary], "childStatus": trial.live.status}
    return unhealthy, pods.cause if pods.is_crash_loop else None


def by_schedule(ctx: RolloutContext, trial: Child, promoted: Child, record: Json) -> Assessment:
    """Passes a trial that stays healthy for the schedule's period, and then passes its analysis, if any."""
    schedule, start = schedule_of(ctx, trial, record)
    unhealthy, crash_loop = examine(ctx, trial, record)
    if crash_loop:
        return _record_basic(ctx, record, Assessment(False, crash_loop))
    if record.get("basicAssessmentResult") != SUCCESS:
        basic = _record_basic(ctx, record, _window(ctx, trial, record, unhealthy, start, schedule))
        if not basic.passed:
            return basic
    return analysis.assess(ctx, trial, promoted, record)


def _window(
    ctx: RolloutContext, trial: Child, record: Json, unhealthy: Cause | None, start: float, schedule: Schedule
) -> Assessment:
    """Looks for one unbroken period of health before the deadline."""
    deadline, waiting = start + schedule.end, f"{trial.title} is on trial"
    if not ctx.due_or_wake(start):
        return Assessment(None, unhealthy or Cause(Reason.ASSESSING, f"{waiting}."))
    if unhealthy:
        record.pop("trialWindowStartTime", None)
        if not ctx.due_or_wake(deadline):
            return Assessment(None, unhealthy)
        return _too_late(unhealthy.summary, schedule) if unhealthy.transient else Assessment(False, unhealthy)
    since = moment(record.setdefault("trialWindowStartTime", timestamp(ctx.now))) or 0
    # A window that opens after the deadline means that nobody was watching, which is not the trial's fault.
    if since < deadline < since + schedule.period and ctx.due_or_wake(deadline):
        last = next(iter(record.get("failureReasons", ())), "")
        return _too_late(f"{trial.title} became healthy too late. {last}".strip(), schedule)
    if ctx.due_or_wake(since + schedule.period):
        return Assessment(True)
    summary = f"{waiting}, and must stay healthy for {schedule.period} s."
    return Assessment(None, Cause(Reason.ASSESSING, summary))


def _too_late(summary: str, schedule: Schedule) -> Assessment:
    summary += f" It was not healthy for {schedule.period} s within {schedule.end} s."
    advice = "If it is only slow, lengthen strategy.progressive.assessmentSchedule."
    return Assessment(False, Cause(Reason.ASSESSMENT_TIMED_OUT, summary, advice))


def _record_basic(ctx: RolloutContext, record: Json, basic: Assessment) -> Assessment:
    if basic.passed is not None:
        record["basicAssessmentResult"] = RESULTS[basic.passed]
        record["basicAssessmentEndTime"] = timestamp(ctx.now)
    if basic.passed:
        record.pop("failureReasons", None)
        record.pop("childStatus", None)
    return basic
