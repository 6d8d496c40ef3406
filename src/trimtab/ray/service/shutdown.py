"""Shuts a RayService down: when it is suspended, when its start has timed out, and when it is deleted."""

from collections.abc import Sequence
from dataclasses import replace

from trimtab.model import SERVICE, Resource, View, seconds
from trimtab.planning import READY, UP_TO_DATE, Cause, Condition, Context, Reason
from trimtab.planning.plan import Delete, Plan, Recheck, Stage, set_finalizer
from trimtab.planning.status import build, write
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.service import RAY_SERVICE, RayServiceStatus
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.routing import GATEWAY, HTTP_ROUTE
from trimtab.ray.service.spec import START_TIMEOUT
from trimtab.ray.service.status import ROLLING_BACK, SUSPENDED, SUSPENDING, UPGRADING, with_cause

FINALIZER = "ray.io/rayservice-finalizer"
DELETION_TIMEOUT_SECONDS = 360
"""A little longer than a cluster may take to clean Redis."""

_EVERYTHING = (RAY_CLUSTER, SERVICE, GATEWAY, HTTP_ROUTE)


def plan_suspension(ctx: ServiceContext) -> Plan | None:
    """The plan for a service that is suspended, if it is. Once begun, a suspension runs to its end."""
    begun, done = ctx.stored.holds(SUSPENDING), ctx.stored.holds(SUSPENDED)
    if not (ctx.service.spec.suspend or begun) or (ctx.observed.paused and not (begun or done)):
        return None
    if not (begun or done):
        return _commit(ctx, _suspending(ctx, Reason.SUSPEND_REQUESTED), "it is being suspended")
    if any(ctx.observed.owned(resource) for resource in _EVERYTHING):
        stages = _remove(ctx, _EVERYTHING, "the service is suspended")
        return ctx.plan(stages, _suspending(ctx, Reason.SUSPEND_IN_PROGRESS))
    cause = Cause(Reason.SUSPEND_COMPLETE, "The service is suspended.", "Set spec.suspend to false.")
    status = _shut_down(ctx, cause, (ROLLING_BACK, SUSPENDING), Condition.because(SUSPENDED, True, cause))
    return ctx.plan([], status) if done else _commit(ctx, status, "it is suspended")


def plan_timeout(ctx: ServiceContext) -> Plan | None:
    """The plan for a service that did not start in time, if so. As in KubeRay, that is final."""
    ready, limit = ctx.stored.condition(READY), START_TIMEOUT.read(ctx.subject)
    if ready is None or (last := ctx.stored.cause()) is None:
        return None
    if last.reason is Reason.INITIALIZING_TIMEOUT:
        stages = _remove(ctx, [RAY_CLUSTER], "the service did not start in time")
        return ctx.plan(stages, _shut_down(ctx, last))
    if limit is None or last.reason is not Reason.INITIALIZING or ctx.roles.active.cluster:
        return None
    if not ctx.due_or_wake(seconds(ready.last_transition_time) + limit):
        return None
    # The first sentence is worded as KubeRay's is, because KubeRay's own tests assert it.
    summary = f"RayService failed to become ready within the configured timeout of {limit:g}s. {last.summary}"
    advice = f"{last.advice} Then delete this RayService and create it again.".strip()
    cause = replace(last, reason=Reason.INITIALIZING_TIMEOUT, summary=summary, advice=advice, transient=False)
    return _commit(ctx, _shut_down(ctx, cause), summary)


def plan_deletion(ctx: Context) -> Plan:
    metadata = ctx.subject.metadata
    if FINALIZER not in metadata.finalizers:
        return Plan()
    clusters = [] if "orphan" in metadata.finalizers else ctx.observed.owned(RAY_CLUSTER)
    if not clusters or ctx.due_or_wake(seconds(metadata.deletion_timestamp) + DELETION_TIMEOUT_SECONDS):
        return Plan([[set_finalizer(RAY_SERVICE, ctx.subject, FINALIZER, False)]])
    cause = Cause(Reason.DELETING, f"The service goes when RayCluster {clusters[0].name} has gone.")
    stages = _remove(ctx, [RAY_CLUSTER], "the service is being deleted")
    return ctx.plan(stages, with_cause(ctx.observed, cause))


def _commit(ctx: Context, status: RayServiceStatus, why: str) -> Plan:
    return Plan([write(RAY_SERVICE, ctx.subject, status, why, noun=RAY_SERVICE.kind)])


def _remove(ctx: Context, resources: Sequence[Resource[View]], why: str) -> list[Stage]:
    deletions = [
        Delete(resource=resource, target=child, noun=resource.kind, why=why)
        for resource in resources
        for child in ctx.observed.owned(resource)
        if not child.terminating
    ]
    # To a stale view, what a resumed service has made looks like something left over.
    return [[Recheck(RAY_SERVICE, ctx.subject.key, ctx.subject)], deletions] if deletions else []


def _suspending(ctx: Context, reason: Reason) -> RayServiceStatus:
    failure = next((each.cause for each in ctx.observed.failed_writes), None)
    summary = failure.summary if failure else "Its clusters and Services are being deleted."
    cause = Cause(Reason.SUSPEND_IN_PROGRESS, summary)
    return _shut_down(ctx, cause, [ROLLING_BACK], Condition(SUSPENDING, True, reason, summary))


def _shut_down(
    ctx: Context, cause: Cause, false_too: Sequence[str] = (), *true: Condition
) -> RayServiceStatus:
    """The status of a service that runs nothing."""
    false = (Condition.because(type, False, cause) for type in (READY, UP_TO_DATE, UPGRADING, *false_too))
    return build(ctx.observed, RayServiceStatus(), [*false, *true])
