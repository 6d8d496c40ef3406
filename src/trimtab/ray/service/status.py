"""A RayService's status. Its fields and conditions keep KubeRay's meanings, and `UpToDate` is ours."""

from collections.abc import Iterator, Sequence

from trimtab.model import conditions
from trimtab.model.conditions import READY, Cause, Condition, timestamp
from trimtab.model.meta import Json
from trimtab.model.observed import PAUSE, Observed
from trimtab.ray.cluster import leftovers
from trimtab.ray.service import clusters, gateway, services, succession
from trimtab.ray.service.roles import ACTIVE, PENDING, Role, Roles
from trimtab.ray.service.site import Site
from trimtab.ray.service.work import Work

UP_TO_DATE, UPGRADING, ROLLING_BACK = "UpToDate", "UpgradeInProgress", "RollbackInProgress"
SUSPENDING, SUSPENDED = "Suspending", "Suspended"
INITIALIZING = "Initializing"

_HAS_SERVED = ("NonZeroServeEndpoints", "ZeroServeEndpoints")


def build(work: Work, roles: Roles) -> Json:
    """`roles` are the stored ones, or those that a move is about to store."""
    stored, endpoints = work.observed.subject.stored_status(), services.count_endpoints(work)
    cause, sites = first_cause(work, roles), {site.name: site for site in work.sites}
    ready = _ready(stored, roles, endpoints, cause)
    facts = [
        ready,
        _up_to_date(cause),
        _upgrading(roles, ready, cause),
        *_rollback(work, roles),
        *_resumed(stored),
        *_left_undone(work),
    ]
    status = {
        ACTIVE: _entry(roles.active, sites.get(roles.active.cluster), stored),
        PENDING: _entry(roles.pending, sites.get(roles.pending.cluster), stored),
        "numServeEndpoints": endpoints,
        "serviceStatus": "Running" if ready.holds else "",
    }
    return finish(work.observed, status, facts)


def first_cause(work: Work, roles: Roles) -> Cause | None:
    """Why what serves is not, or not yet, all that the spec asks for."""
    causes = list(_causes(work, roles))
    faults = [each for each in causes if not each.transient]
    return next(iter(faults or ([PAUSE] if work.observed.paused and causes else causes)), None)


def finish(observed: Observed, status: Json, facts: Sequence[Condition]) -> Json:
    stored, generation = observed.subject.stored_status(), observed.subject.metadata.generation
    if observed.paused:
        facts = [*facts, Condition.because(PAUSE.reason, True, PAUSE)]
    # The initializing timeout counts from Ready's transition time, so each fresh start needs a new one.
    restarts = facts[0].reason == INITIALIZING and ready_reason(stored) != INITIALIZING
    status = {name: value for name, value in status.items() if value} | {
        "observedGeneration": generation,
        "conditions": conditions.render(facts, {} if restarts else stored, generation, observed.now),
        "lastUpdateTime": stored.get("lastUpdateTime"),
    }
    return status if status == stored else status | {"lastUpdateTime": timestamp(observed.now)}


def with_cause(observed: Observed, cause: Cause) -> Json:
    """The stored status, but not ready. For when there is no spec to derive the rest from."""
    stored = observed.subject.stored_status()
    others = [
        each for each in conditions.stored_in(stored) if each.type not in (READY, UP_TO_DATE, PAUSE.reason)
    ]
    facts = [Condition.because(READY, False, cause), _up_to_date(cause), *others]
    return finish(observed, stored | {"serviceStatus": ""}, facts)


def ready_reason(status: Json) -> str:
    return str((conditions.find(status, READY) or {}).get("reason", ""))


def is_urgent(stored: Json, status: Json) -> bool:
    return ready_reason(stored) != ready_reason(status)


def _causes(work: Work, roles: Roles) -> Iterator[Cause]:
    active = next((site for site in work.sites if site.name == roles.active.cluster), None)
    if work.failure is not None:
        yield work.failure.cause
    if isinstance(work.config, Cause):
        yield work.config
    yield from (each.cause for each in work.observed.failed_writes)
    if work.is_rolling_back and active:
        yield succession.hindrance(work, active) or Cause(
            "RollingBack", "Traffic is moving back.", transient=True
        )
    elif roles.pending.cluster:
        hindrance = succession.hindrance(work, work.pending) if work.pending else None
        yield hindrance or Cause(
            "Upgrading", f"RayCluster {roles.pending.cluster} is on trial.", transient=True
        )
    if active is None:
        yield Cause("Upgrading", "No cluster serves yet.", transient=True)
    else:  # Its trouble comes last, since its successor may be the remedy.
        yield from _causes_in_service(work, active)


def _causes_in_service(work: Work, active: Site) -> Iterator[Cause]:
    routing = gateway.trouble(work) if work.service.increments else None
    yield from filter(None, [active.trouble, routing, active.host.fault])
    if not work.is_current(active):
        summary = f"spec.rayClusterConfig has changed since RayCluster {active.name} was made."
        if work.service.strategy == "None":
            yield Cause(
                "UpgradeDisabled", summary, "Set spec.upgradeStrategy.type to NewCluster to apply it."
            )
        else:
            yield Cause("Upgrading", summary, transient=True)
    if not services.lead_to(work, active.name):
        yield Cause("Routing", f"The Services are being turned to RayCluster {active.name}.", transient=True)
    elif not services.count_endpoints(work):
        yield Cause("NoEndpoints", f"No pod of RayCluster {active.name} takes requests.", transient=True)


def _left_undone(work: Work) -> Iterator[Condition]:
    found = list(leftovers.differences(work.observed, services.stable(work)))
    if work.active and clusters.has_ignored_sizes(work.service, work.active.host.view):
        found.append(f"KubeRay has not given RayCluster {work.active.name} the spec's sizes of its groups.")
    if found:
        yield leftovers.condition(" ".join(found))


def _ready(stored: Json, roles: Roles, endpoints: int, cause: Cause | None) -> Condition:
    if endpoints:
        fault = f" But: {cause.message}" if cause and not cause.transient else ""
        return Condition(READY, True, "NonZeroServeEndpoints", f"It takes requests.{fault}")
    reason = ready_reason(stored)
    has_served = reason in _HAS_SERVED or (bool(roles.active.cluster) and reason != INITIALIZING)
    message = cause.message if cause else "No pod takes requests."
    return Condition(READY, False, "ZeroServeEndpoints" if has_served else INITIALIZING, message)


def _up_to_date(cause: Cause | None) -> Condition:
    if cause is None:
        return Condition(UP_TO_DATE, True, UP_TO_DATE, "Every application runs as the spec says.")
    return Condition.because(UP_TO_DATE, False, cause)


def _upgrading(roles: Roles, ready: Condition, cause: Cause | None) -> Condition:
    if len(roles.clusters) == 2:
        return Condition(UPGRADING, True, "BothActivePendingClustersExist", cause.message if cause else "")
    if roles.active.cluster:
        return Condition(UPGRADING, False, "NoPendingCluster", "No cluster is on trial.")
    if ready.reason == INITIALIZING:
        return Condition(UPGRADING, False, INITIALIZING, "No cluster has served yet.")
    return Condition(UPGRADING, None, "NoActiveCluster", "The cluster that served is gone.")


def _rollback(work: Work, roles: Roles) -> Iterator[Condition]:
    if work.is_rolling_back and roles.pending.cluster:
        why = "has failed" if work.failure else "no longer matches the spec"
        yield Condition(ROLLING_BACK, True, "DesiredClusterSpecChanged", f"The cluster on trial {why}.")


def _resumed(stored: Json) -> Iterator[Condition]:
    if conditions.find(stored, SUSPENDED):
        yield Condition(SUSPENDED, False, "RayServiceResumed", "spec.suspend is false.")


def _entry(role: Role, site: Site | None, stored: Json) -> Json:
    if site is None:
        return role.render()
    entries = (stored.get(each) or {} for each in (ACTIVE, PENDING))
    before = next((each for each in entries if each.get("rayClusterName") == site.name), {})
    applications = site.report.for_status() if site.report else before.get("applicationStatuses")
    news = {
        "rayClusterStatus": site.host.status,
        "applicationStatuses": applications if site.host.head else None,
    }
    return role.render() | {name: value for name, value in news.items() if value}
