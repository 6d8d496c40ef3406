"""Removes the clusters that have no role: at once if they never served, else when their requests are done."""

from collections.abc import Iterator

from trimtab.model import SERVICE, moment, timestamp
from trimtab.planning import Annotation
from trimtab.planning.plan import Change, Delete, Recheck, annotate
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.annotations import DRAIN_TIMEOUT
from trimtab.ray.cluster.pods.inventory import is_running
from trimtab.ray.dashboard import serve
from trimtab.ray.embedded import ClusterView
from trimtab.ray.service import routing
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.upgrade import SETTLING_SECONDS

DELETE_TIME = Annotation(
    "trimtab/delete-after",
    moment,
    None,
    "RayCluster of a RayService",
    "When a replaced cluster is deleted, once its requests are done.",
    timestamp,
)
POLL_SECONDS = serve.METRICS_LAG_SECONDS + 2
"""Older Ray forgets a gauge once it is read, so a second read any sooner would find none."""


def retire(ctx: ServiceContext) -> Iterator[Change]:
    for view in ctx.observed.owned(RAY_CLUSTER):
        cluster = ClusterView(view, ctx.observed, ctx.service.settings)
        if view.name in ctx.roles.clusters or view.terminating or _is_routed_to(ctx, cluster):
            continue
        due_at = DELETE_TIME.read(view)
        if due_at is None and _has_served(ctx, cluster):
            delay = max(ctx.service.spec.ray_cluster_deletion_delay_seconds, serve.METRICS_LAG_SECONDS)
            due_at = ctx.now + SETTLING_SECONDS + delay + 0.5
            why = f"it has been replaced, and goes at {timestamp(due_at)}"
            yield annotate(RAY_CLUSTER, view, DELETE_TIME.encode(view, due_at), why)
        elif due_at is None or (ctx.due_or_wake(due_at) and _is_drained(ctx, cluster, due_at)):
            why = "it never served" if due_at is None else "it has been replaced"
            yield Delete(resource=RAY_CLUSTER, target=view, noun="RayCluster", why=why)


def recheck_routes(ctx: ServiceContext) -> list[Recheck]:
    """Confirms the Services and routes. In a stale view, a cluster with traffic may seem to have none."""
    services = [Recheck(SERVICE, each.key, each) for each in ctx.observed.owned(SERVICE)]
    routes = ctx.observed.owned(routing.HTTP_ROUTE)
    return services + [Recheck(routing.HTTP_ROUTE, each.key, each) for each in routes]


def _is_routed_to(ctx: ServiceContext, cluster: ClusterView) -> bool:
    if ctx.active is None and not cluster.endpoints:
        return False
    selected = (each.spec.selector.get(labels.CLUSTER) for each in ctx.observed.owned(SERVICE))
    return cluster.name in selected or routing.backend_of(cluster.name) in routing.weights(ctx.observed)


def _has_served(ctx: ServiceContext, cluster: ClusterView) -> bool:
    """Whether it had traffic. One that is newer than the active cluster had some only if incremental."""
    if ctx.active is not None and cluster.view.created_at <= ctx.active.view.created_at:
        return True
    # Not its endpoints: a proxy leaves those as soon as it starts to finish its last requests.
    return ctx.service.incremental is not None and any(map(is_running, cluster.pods))


def _is_drained(ctx: ServiceContext, cluster: ClusterView, since: float) -> bool:
    """Whether Serve counts no request in flight. A pod that has twice failed to say is not waited for."""
    if ctx.due_or_wake(since + DRAIN_TIMEOUT.read(cluster.view)):
        return True
    results = [ctx.poll(request) for request in cluster.ongoing_requests(POLL_SECONDS)]
    return all(each and (each.value == 0 or each.has_failed_for(POLL_SECONDS)) for each in results)
