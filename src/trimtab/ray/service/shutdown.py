"""How a RayService comes to have nothing: suspension, a start that timed out, and deletion."""

from collections.abc import Sequence

from trimtab.model.core import SERVICE
from trimtab.model.meta import Json, Resource, View, moment, seconds
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Delete, Plan, Recheck, Stage, set_finalizer, write_status
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, Condition
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.service import RAY_SERVICE
from trimtab.ray.service import status
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.gateway import GATEWAY, HTTP_ROUTE
from trimtab.ray.service.spec import INITIALIZING_TIMEOUT
from trimtab.ray.service.status import ROLLING_BACK, SUSPENDED, SUSPENDING, UP_TO_DATE, UPGRADING

FINALIZER = "ray.io/rayservice-finalizer"
TIMED_OUT = "InitializingTimeout"
DELETION_PATIENCE_SECONDS = 360
"""A little longer than a cluster may take to clean Redis."""

_EVERYTHING = (RAY_CLUSTER, SERVICE, GATEWAY, HTTP_ROUTE)


def plan_suspension(observed: Observed, wish: bool) -> Plan | None:
    """Once begun, it runs to its end. None for a service that is to run."""
    stored = observed.subject.stored_status()
    begun, done = conditions.holds(stored, SUSPENDING), conditions.holds(stored, SUSPENDED)
    if observed.paused and not (begun or done):
        return None
    if not (wish or begun):
        return None
    if not (begun or done):
        return _commit(observed, _suspending(observed, "SuspendRequested"), "it is being suspended")
    if any(observed.owned(resource) for resource in _EVERYTHING):
        stages = _remove(observed, _EVERYTHING, "the service is suspended")
        return Plan(stages, _suspending(observed, "SuspendInProgress"))
    cause = Cause(Reason.SUSPEND_COMPLETE, "The service is suspended.", "Set spec.suspend to false.")
    facts = [*_none_holds(cause, READY, UP_TO_DATE, UPGRADING, ROLLING_BACK, SUSPENDING)]
    suspended = status.finish(observed, {}, [*facts, Condition.because(SUSPENDED, True, cause)])
    return Plan(status=suspended) if done else _commit(observed, suspended, "it is suspended")


def plan_timeout(ctx: ServiceContext) -> Plan | None:
    """As in KubeRay, it is for good. The progress deadline is the one that can be tried again."""
    observed, stored = ctx.observed, ctx.observed.subject.stored_status()
    ready, limit = conditions.find(stored, READY) or {}, ctx.service.duration(INITIALIZING_TIMEOUT)
    if ready.get("reason") == TIMED_OUT:
        stages = _remove(observed, [RAY_CLUSTER], "the service did not start in time")
        return Plan(stages, _timed_out(observed, conditions.cause_in(ready)))
    if limit is None or ready.get("reason") != status.INITIALIZING or ctx.roles.active.cluster:
        return None
    if not ctx.wait_until((moment(ready["lastTransitionTime"]) or 0) + limit):
        return None
    last = conditions.cause_in(ready)
    summary = f"RayService failed to become ready within the configured timeout of {limit:g}s. {last.summary}"
    cause = Cause(
        TIMED_OUT, summary, f"{last.advice} Then delete this RayService and create it again.".strip()
    )
    return _commit(observed, _timed_out(observed, cause), summary)


def plan_deletion(observed: Observed) -> Plan:
    subject = observed.subject
    if FINALIZER not in subject.metadata.finalizers:
        return Plan()
    deadline = seconds(subject.metadata.deletion_timestamp) + DELETION_PATIENCE_SECONDS
    clusters = [] if "orphan" in subject.metadata.finalizers else observed.owned(RAY_CLUSTER)
    if not clusters or observed.now >= deadline:
        return Plan([[set_finalizer(RAY_SERVICE, subject, FINALIZER, False)]])
    cause = Cause(Reason.DELETING, f"The service goes when RayCluster {clusters[0].name} has gone.")
    stages = _remove(observed, [RAY_CLUSTER], "the service is being deleted")
    return Plan(stages, status.with_cause(observed, cause), wake_at=deadline)


def _commit(observed: Observed, wanted: Json, why: str) -> Plan:
    write = write_status(RAY_SERVICE, observed.subject, wanted, why, noun=RAY_SERVICE.kind)
    return Plan([[write]] if write else [])


def _remove(observed: Observed, resources: Sequence[Resource[View]], why: str) -> list[Stage]:
    deletions = [
        Delete(resource=resource, target=child, noun=resource.kind, why=why)
        for resource in resources
        for child in observed.owned(resource)
        if not child.terminating
    ]
    # To an old view, what a resumed service has made looks like something left over.
    return [[Recheck(RAY_SERVICE, observed.subject.key, observed.subject)], deletions] if deletions else []


def _suspending(observed: Observed, reason: str) -> Json:
    failure = next((each.cause for each in observed.failed_writes), None)
    summary = failure.summary if failure else "Its clusters and Services are being deleted."
    facts = _none_holds(
        Cause(Reason.SUSPEND_IN_PROGRESS, summary), READY, UP_TO_DATE, UPGRADING, ROLLING_BACK
    )
    return status.finish(observed, {}, [*facts, Condition(SUSPENDING, True, reason, summary)])


def _timed_out(observed: Observed, cause: Cause) -> Json:
    return status.finish(observed, {}, _none_holds(cause, READY, UP_TO_DATE, UPGRADING))


def _none_holds(cause: Cause, *types: str) -> list[Condition]:
    return [Condition.because(type, False, cause) for type in types]
