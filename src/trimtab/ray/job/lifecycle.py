"""A RayJob's lifecycle. The first row that applies moves it on, and `status.after` says what that records."""

from collections.abc import Callable
from typing import NamedTuple

from trimtab.planning.cause import Cause
from trimtab.ray.job import triggers as when
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.spec import Phase

NEW, INITIALIZING, WAITING, RUNNING = Phase.NEW, Phase.INITIALIZING, Phase.WAITING, Phase.RUNNING
SUSPENDING, SUSPENDED, RETRYING = Phase.SUSPENDING, Phase.SUSPENDED, Phase.RETRYING
COMPLETE, FAILED = Phase.COMPLETE, Phase.FAILED

GRACE_EXCEEDED = "JobDeploymentStatusTransitionGracePeriodExceeded"


class Transition(NamedTuple):
    sources: set[Phase]
    trigger: Callable[[JobContext], Cause | None]
    target: Phase
    reason: str = ""
    """For `status.reason`, so only one that KubeRay's clients know. The cause has the finer one."""
    may_retry: bool = True
    """A failure becomes Retrying while `backoffLimit` allows."""


# fmt: off
TRANSITIONS = (
    Transition({NEW},                            when.suspension_is_asked,   SUSPENDED),
    Transition({NEW},                            when.always,                INITIALIZING),
    # Ray's word comes first, so that no preemption or deadline undoes finished work.
    Transition({RUNNING},                        when.job_has_completed,     COMPLETE),
    Transition({RUNNING},                        when.job_has_failed,        FAILED, "AppFailed"),
    # Then suspension, so that whatever a preemption breaks spends no retry.
    Transition({INITIALIZING, WAITING, RUNNING}, when.suspension_is_asked,   SUSPENDING),
    Transition({INITIALIZING, RUNNING},          when.time_is_up,            FAILED, "DeadlineExceeded", False),
    Transition({INITIALIZING, WAITING},          when.start_is_overdue,      FAILED, "PreRunningDeadlineExceeded"),
    Transition({INITIALIZING},                   when.user_may_submit,       WAITING),
    Transition({INITIALIZING},                   when.cluster_is_ready,      RUNNING),
    Transition({INITIALIZING},                   when.sidecar_has_failed,    FAILED, "SubmissionFailed"),
    Transition({WAITING},                        when.job_id_is_given,       RUNNING),
    Transition({RUNNING},                        when.head_is_lost,          FAILED, "AppFailed"),
    Transition({RUNNING},                        when.submission_has_failed, FAILED, "SubmissionFailed"),
    Transition({RUNNING},                        when.job_is_missing,        FAILED, "AppFailed"),
    Transition({RUNNING},                        when.submitter_was_ended,   FAILED, GRACE_EXCEEDED),
    Transition({RUNNING},                        when.ray_stays_silent,      FAILED, "JobStatusCheckTimeoutExceeded", False),
    Transition({SUSPENDING},                     when.attempt_is_cleared,    SUSPENDED),
    Transition({RETRYING},                       when.attempt_is_cleared,    NEW),
    Transition({SUSPENDED},                      when.resumption_is_asked,   NEW),
)
# fmt: on


def next_move(ctx: JobContext) -> tuple[Transition, Cause] | None:
    for transition in TRANSITIONS:
        if ctx.job.phase in transition.sources and (cause := transition.trigger(ctx)):
            return transition, cause
    return None
