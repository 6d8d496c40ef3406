"""A RayJob's lifecycle. The first row that applies moves it on, and `status.after` says what that records."""

from collections.abc import Callable
from typing import NamedTuple

from trimtab.planning import Cause, Reason
from trimtab.ray.job import triggers as when
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.spec import Job, Phase

NEW, INITIALIZING, WAITING, RUNNING = Phase.NEW, Phase.INITIALIZING, Phase.WAITING, Phase.RUNNING
SUSPENDING, SUSPENDED, RETRYING = Phase.SUSPENDING, Phase.SUSPENDED, Phase.RETRYING
COMPLETE, FAILED = Phase.COMPLETE, Phase.FAILED

GRACE_EXCEEDED = Reason.JOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_EXCEEDED
START_OVERDUE = Reason.PRE_RUNNING_DEADLINE_EXCEEDED
CHECK_TIMED_OUT = Reason.JOB_STATUS_CHECK_TIMEOUT_EXCEEDED


class Transition(NamedTuple):
    sources: set[Phase]
    trigger: Callable[[JobContext], Cause | None]
    target: Phase
    reason: Reason | None = None
    """For `status.reason`, so only one that KubeRay's clients know. The cause has the finer one."""
    may_retry: bool = True
    """A failure becomes Retrying while `backoffLimit` allows."""

    def leads_to_retry(self, job: Job) -> bool:
        return self.target is FAILED and self.may_retry and job.status.failed < job.spec.backoff_limit


# fmt: off
TRANSITIONS = (
    Transition({NEW},                            when.suspension_is_requested, SUSPENDED),
    Transition({NEW},                            when.always,                  INITIALIZING),
    # Ray's result comes first, so that no preemption or deadline undoes finished work.
    Transition({RUNNING},                        when.job_has_completed,       COMPLETE),
    Transition({RUNNING},                        when.job_has_failed,          FAILED, Reason.APP_FAILED),
    # Then suspension, so that whatever a preemption breaks spends no retry.
    Transition({INITIALIZING, WAITING, RUNNING}, when.suspension_is_requested, SUSPENDING),
    Transition({INITIALIZING, RUNNING},          when.deadline_has_passed,     FAILED, Reason.DEADLINE_EXCEEDED, False),
    Transition({INITIALIZING, WAITING},          when.start_is_overdue,        FAILED, START_OVERDUE),
    Transition({INITIALIZING},                   when.user_may_submit,         WAITING),
    Transition({INITIALIZING},                   when.cluster_is_ready,        RUNNING),
    Transition({INITIALIZING},                   when.sidecar_has_failed,      FAILED, Reason.SUBMISSION_FAILED),
    Transition({WAITING},                        when.job_id_is_given,         RUNNING),
    Transition({RUNNING},                        when.head_is_lost,            FAILED, Reason.APP_FAILED),
    Transition({RUNNING},                        when.submission_has_failed,   FAILED, Reason.SUBMISSION_FAILED),
    Transition({RUNNING},                        when.job_is_missing,          FAILED, Reason.APP_FAILED),
    Transition({RUNNING},                        when.submitter_was_ended,     FAILED, GRACE_EXCEEDED),
    Transition({RUNNING},                        when.dashboard_stays_down,    FAILED, CHECK_TIMED_OUT, False),
    Transition({SUSPENDING},                     when.attempt_is_cleared,      SUSPENDED),
    Transition({RETRYING},                       when.attempt_is_cleared,      NEW),
    Transition({SUSPENDED},                      when.resumption_is_requested, NEW),
)
# fmt: on


def next_transition(ctx: JobContext) -> tuple[Transition, Cause] | None:
    for transition in TRANSITIONS:
        if ctx.job.phase in transition.sources and (cause := transition.trigger(ctx)):
            return transition, cause
    return None
