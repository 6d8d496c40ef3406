"""The part of the status that all five kinds share."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from trimtab.model.meta import Json, timestamp
from trimtab.model.text import clean
from trimtab.model.validation import InvalidSpec
from trimtab.numaflow.risk import Strategy
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.observed import PAUSE, Observed
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, Condition

UP_TO_DATE = "UpToDate"
DEPLOYED, HEALTHY, PAUSING_PIPELINES = "ChildResourceDeployed", "ChildResourcesHealthy", "PausingPipelines"
SUCCESSFUL = "Successful"


@dataclass(frozen=True, slots=True)
class Health:
    """A child's health, in our words and in Numaplane's."""

    cause: Cause | None = None
    holds: bool | None = True
    reason: str = SUCCESSFUL


@dataclass(kw_only=True)
class Standing:
    """What a pass has to report. Its steps fill this in."""

    health: Health | None = None
    """Of the child in service, if there is one."""
    fault: Cause | None = None
    """Why the spec cannot be applied."""
    pending: Cause | None = None
    """Why it is not applied yet."""
    strategy: Strategy = Strategy.DIRECT
    conditions: list[Condition] = field(default_factory=list)
    fields: Json = field(default_factory=dict)


def compose(observed: Observed, standing: Standing) -> Json:
    """Whatever this pass has nothing to say about stays as it is stored."""
    stored, generation = observed.subject.stored_status(), observed.subject.metadata.generation
    fault = standing.fault or next((each.cause for each in observed.failed_writes), None)
    outstanding = fault or standing.pending
    said = {each.type: each for each in (*_common(observed, standing, outstanding), *standing.conditions)}
    kept = [each for each in conditions.stored_in(stored) if each.type not in (*said, PAUSE.reason)]
    ordered = sorted((*said.values(), *kept), key=lambda each: (each.type != READY, each.type))
    status = stored | standing.fields
    status |= {
        "conditions": conditions.render(ordered, stored, generation, observed.now),
        "phase": "Failed" if fault else "Pending" if outstanding else "Deployed",
        "message": clean(outstanding.message, 2000) if outstanding else "",
        "observedGeneration": generation,
        "upgradeInProgress": standing.strategy.value,
    }
    if fault and stored.get("phase") != "Failed":
        status["lastFailureTime"] = timestamp(observed.now)
    return {name: value for name, value in status.items() if value not in (None, "", [], {})}


def new_warning(stored: Json, status: Json, standing: Standing) -> Cause | None:
    """The trouble that this status is the first to tell of."""
    troubles = (
        (UP_TO_DATE, standing.fault or standing.pending),
        (READY, standing.health and standing.health.cause),
    )
    for type, cause in troubles:
        before, now = (conditions.find(each, type) or {} for each in (stored, status))
        if cause and not cause.transient and before.get("reason") != now.get("reason"):
            return cause
    return None


def is_urgent(stored: Json, status: Json) -> bool:
    """Other rollouts wait on a request to pause, and people on the phase."""
    requests = {conditions.holds(each, PAUSING_PIPELINES) for each in (stored, status)}
    return len(requests) > 1 or any(
        stored.get(name) != status.get(name) for name in ("phase", "upgradeInProgress")
    )


def invalid(error: InvalidSpec) -> Cause:
    return Cause(
        Reason.INVALID_SPEC, f"{clean(str(error))}.", "Correct that field. What runs is left running."
    )


def blindness(observed: Observed) -> Cause | None:
    """An API that cannot be listed looks empty, and nothing may be concluded from that."""
    for resource in (*observed.children, *observed.secondary):
        if resource in observed.unavailable and resource.group.endswith("numaproj.io"):
            return Cause(Reason.API_UNAVAILABLE, observed.unavailable[resource], "Install or grant that API.")
    return None


def pause_times(stored: Json, was_pausing: bool, pausing: bool, now: float) -> Json:
    if pausing == was_pausing:
        return stored
    return stored | {"lastPauseBeginTime" if pausing else "lastPauseEndTime": timestamp(now)}


def _common(observed: Observed, standing: Standing, outstanding: Cause | None) -> Iterable[Condition]:
    health = standing.health
    trouble = health.cause if health else outstanding or Cause(Reason.CREATING, "Nothing runs yet.")
    yield Condition.because(READY, False, trouble) if trouble else Condition(READY, True, Reason.RUNNING)
    if outstanding:
        yield Condition.because(UP_TO_DATE, False, outstanding)
    else:
        yield Condition(UP_TO_DATE, True, Reason.SPEC_APPLIED)
    if health:
        yield Condition(DEPLOYED, True, SUCCESSFUL)
        yield Condition(HEALTHY, health.holds, health.reason, health.cause.message if health.cause else "")
    else:
        yield Condition(HEALTHY, False, Reason.PROGRESSING, trouble.message if trouble else "")
    if observed.paused:
        yield Condition.because(PAUSE.reason, True, PAUSE)
