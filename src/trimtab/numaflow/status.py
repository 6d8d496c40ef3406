"""The status that all five kinds share, and the context in which a pass collects it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from msgspec import structs

from trimtab.model import InvalidSpec, as_datetime, clean
from trimtab.numaflow.api.crds import RolloutStatus
from trimtab.numaflow.risk import Strategy
from trimtab.planning import READY, UP_TO_DATE, Cause, Condition, Context, Observed, Reason, Status, status
from trimtab.planning.plan import Plan, Stage

DEPLOYED, HEALTHY, DRAINED = "ChildResourceDeployed", "ChildResourcesHealthy", "RetiredPipelinesDrained"
NOTHING_RUNS = Cause(Reason.CREATING, "Nothing runs yet.")

S = TypeVar("S", bound=RolloutStatus, covariant=True)


class Health(NamedTuple):
    """Why a child is unhealthy, if it is, and how Numaplane's ChildResourcesHealthy condition says that."""

    cause: Cause | None = None
    holds: bool | None = True
    reason: Reason = Reason.SUCCESSFUL


@dataclass(kw_only=True)
class NumaflowContext(Context, Generic[S]):
    """Adds the status draft: what the steps of the pass have to report."""

    stored: S
    health: Health | None = None
    """Of the child in service, if there is one."""
    fault: Cause | None = None
    """Why the spec cannot be applied."""
    pending: Cause | None = None
    """Why it is not applied yet."""
    upgrade: Strategy = Strategy.DIRECT
    """The strategy of the upgrade that is under way."""
    conditions: list[Condition] = field(default_factory=list)
    _fields: dict[str, object] = field(default_factory=dict)

    def set_status(self, **fields: object) -> None:
        """Sets fields that only this kind's status has."""
        self._fields |= fields

    def build_status(self) -> S:
        """The new status. What this pass has not reported on stays as it is stored."""
        fault = self.fault or next((each.cause for each in self.observed.failed_writes), None)
        outstanding = fault or self.pending
        newly_failed = fault and self.stored.phase != "Failed"
        new = structs.replace(
            self.stored,
            phase="Failed" if fault else "Pending" if outstanding else "Deployed",
            message=clean(outstanding.message, status.MAX_MESSAGE) if outstanding else "",
            upgrade_in_progress=self.upgrade.value,
            last_failure_time=as_datetime(self.now) if newly_failed else self.stored.last_failure_time,
            **self._fields,
        )
        decided = {each.type: each for each in (*self._common_conditions(outstanding), *self.conditions)}
        new = status.build(self.observed, new, [*decided.values(), *self.stored.conditions_except(*decided)])
        ordered = sorted(new.conditions, key=lambda each: (each.type != READY, each.type))
        return structs.replace(new, conditions=tuple(ordered))

    def new_warning(self, new: Status) -> Cause | None:
        """The fault that the new status is the first to report."""
        causes = {UP_TO_DATE: self.fault or self.pending, READY: self.health.cause if self.health else None}
        for type, cause in causes.items():
            if cause and not cause.transient and self.stored.reason_of(type) != new.reason_of(type):
                return cause
        return None

    def finish(self, stages: Sequence[Stage]) -> Plan:
        """The plan with these stages, the new status and its warning."""
        new = self.build_status()
        return self.plan(stages, new, warning=self.new_warning(new))

    def _common_conditions(self, outstanding: Cause | None) -> Iterator[Condition]:
        unready, holds, reason = self.health or Health(outstanding or NOTHING_RUNS, False, Reason.PROGRESSING)
        yield Condition.because(READY, False, unready) if unready else Condition(READY, True, Reason.RUNNING)
        yield Condition(HEALTHY, holds, reason, unready.message if unready else "", unready)
        if outstanding:
            yield Condition.because(UP_TO_DATE, False, outstanding)
        else:
            yield Condition(UP_TO_DATE, True, Reason.SPEC_APPLIED)
        if self.health:
            yield Condition(DEPLOYED, True, Reason.SUCCESSFUL)


def invalid(error: InvalidSpec) -> Cause:
    advice = "Correct that field. What runs is left running."
    return Cause(Reason.INVALID_SPEC, f"{clean(str(error))}.", advice, field=error.problems[0].field)


def report_missing_api(observed: Observed) -> Plan | None:
    """Ends the pass if a Numaflow or Numaplane API cannot be listed, since it would only look empty."""
    for api in (*observed.children, *observed.secondary):
        if api in observed.unavailable and api.group.endswith("numaproj.io"):
            cause = Cause(Reason.API_UNAVAILABLE, observed.unavailable[api], "Install or grant that API.")
            return Context(observed=observed).plan(status=status.not_ready(observed, cause, spec_seen=False))
    return None
