"""A RayService's status. Its fields and conditions keep KubeRay's meanings, and `UpToDate` is ours."""

from collections.abc import Iterator, Sequence

from trimtab.model.meta import Json, timestamp
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.observed import PAUSE, Observed
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, Condition
from trimtab.ray.cluster import takeover
from trimtab.ray.service import clusters, gateway, services, upgrade
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.roles import ACTIVE, PENDING, Role, Roles
from trimtab.ray.service.serve_cluster import ServeCluster

UP_TO_DATE, UPGRADING, ROLLING_BACK = "UpToDate", "UpgradeInProgress", "RollbackInProgress"
SUSPENDING, SUSPENDED = "Suspending", "Suspended"
INITIALIZING = "Initializing"

_HAS_SERVED = ("NonZeroServeEndpoints", "ZeroServeEndpoints")


def build(ctx: ServiceContext, roles: Roles) -> Json:
    """`roles` are the stored ones, or those that a move is about to store."""
    stored, endpoints = ctx.observed.subject.stored_status(), services.count_endpoints(ctx)
    cause, sites = first_cause(ctx, roles), {site.name: site for site in ctx.sites}
    ready = _ready(stored, roles, endpoints, cause)
    facts = [
        ready,
        _up_to_date(cause),
        _upgrading(roles, ready, cause),
        *_rollback(ctx, roles),
        *_resumed(stored),
        *_left_undone(ctx),
    ]
    status = {
        ACTIVE: _entry(roles.active, sites.get(roles.active.cluster), stored),
        PENDING: _entry(roles.pending, sites.get(roles.pending.cluster), stored),
        "numServeEndpoints": endpoints,
        "serviceStatus": "Running" if ready.holds else "",
    }
    return finish(ctx.observed, status, facts)


def first_cause(ctx: ServiceContext, roles: Roles) -> Cause | None:
    """Why what serves is not, or not yet, all that the spec asks for."""
    causes = list(_causes(ctx, roles))
    faults = [each for each in causes if not each.transient]
    return next(iter(faults or ([PAUSE] if ctx.observed.paused and causes else causes)), None)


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


def _causes(ctx: ServiceContext, roles: Roles) -> Iterator[Cause]:
    active = next((site for site in ctx.sites if site.name == roles.active.cluster), None)
    if ctx.failure is not None:
        yield ctx.failure.cause
    if isinstance(ctx.config, Cause):
        yield ctx.config
    yield from (each.cause for each in ctx.observed.failed_writes)
    if ctx.is_rolling_back and active:
        yield upgrade.hindrance(ctx, active) or Cause(Reason.ROLLING_BACK, "Traffic is moving back.")
    elif roles.pending.cluster:
        hindrance = upgrade.hindrance(ctx, ctx.pending) if ctx.pending else None
        yield hindrance or Cause(Reason.UPGRADING, f"RayCluster {roles.pending.cluster} is on trial.")
    if active is None:
        yield Cause(Reason.UPGRADING, "No cluster serves yet.")
    else:  # Its trouble comes last, since its successor may be the remedy.
        yield from _causes_in_service(ctx, active)


def _causes_in_service(ctx: ServiceContext, active: ServeCluster) -> Iterator[Cause]:
    routing = gateway.trouble(ctx) if ctx.service.increments else None
    yield from filter(None, [active.trouble, routing, active.host.fault])
    if not ctx.is_current(active):
        summary = f"spec.rayClusterConfig has changed since RayCluster {active.name} was made."
        if ctx.service.strategy == "None":
            yield Cause(
                Reason.UPGRADE_DISABLED, summary, "Set spec.upgradeStrategy.type to NewCluster to apply it."
            )
        else:
            yield Cause(Reason.UPGRADING, summary)
    if not services.lead_to(ctx, active.name):
        yield Cause(Reason.ROUTING, f"The Services are being turned to RayCluster {active.name}.")
    elif not services.count_endpoints(ctx):
        yield Cause(Reason.NO_ENDPOINTS, f"No pod of RayCluster {active.name} takes requests.")


def _left_undone(ctx: ServiceContext) -> Iterator[Condition]:
    found = list(takeover.differences(ctx.observed, services.stable(ctx)))
    if ctx.active and clusters.has_ignored_sizes(ctx.service, ctx.active.host.view):
        found.append(f"KubeRay has not given RayCluster {ctx.active.name} the spec's sizes of its groups.")
    if found:
        yield takeover.condition(" ".join(found))


def _ready(stored: Json, roles: Roles, endpoints: int, cause: Cause | None) -> Condition:
    if endpoints:
        fault = f" But: {cause.message}" if cause and not cause.transient else ""
        return Condition(READY, True, Reason.NON_ZERO_SERVE_ENDPOINTS, f"It takes requests.{fault}")
    reason = ready_reason(stored)
    has_served = reason in _HAS_SERVED or (bool(roles.active.cluster) and reason != INITIALIZING)
    message = cause.message if cause else "No pod takes requests."
    return Condition(READY, False, Reason.ZERO_SERVE_ENDPOINTS if has_served else INITIALIZING, message)


def _up_to_date(cause: Cause | None) -> Condition:
    if cause is None:
        return Condition(UP_TO_DATE, True, UP_TO_DATE, "Every application runs as the spec says.")
    return Condition.because(UP_TO_DATE, False, cause)


def _upgrading(roles: Roles, ready: Condition, cause: Cause | None) -> Condition:
    if len(roles.clusters) == 2:
        return Condition(
            UPGRADING, True, Reason.BOTH_ACTIVE_PENDING_CLUSTERS_EXIST, cause.message if cause else ""
        )
    if roles.active.cluster:
        return Condition(UPGRADING, False, Reason.NO_PENDING_CLUSTER, "No cluster is on trial.")
    if ready.reason == INITIALIZING:
        return Condition(UPGRADING, False, INITIALIZING, "No cluster has served yet.")
    return Condition(UPGRADING, None, Reason.NO_ACTIVE_CLUSTER, "The cluster that served is gone.")


def _rollback(ctx: ServiceContext, roles: Roles) -> Iterator[Condition]:
    if ctx.is_rolling_back and roles.pending.cluster:
        why = "has failed" if ctx.failure else "no longer matches the spec"
        yield Condition(
            ROLLING_BACK, True, Reason.DESIRED_CLUSTER_SPEC_CHANGED, f"The cluster on trial {why}."
        )


def _resumed(stored: Json) -> Iterator[Condition]:
    if conditions.find(stored, SUSPENDED):
        yield Condition(SUSPENDED, False, Reason.RAY_SERVICE_RESUMED, "spec.suspend is false.")


def _entry(role: Role, site: ServeCluster | None, stored: Json) -> Json:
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
