"""Removes the clusters that have no role: at once if they never served, else when their requests are done."""

from collections.abc import Iterator

from trimtab.model.core import SERVICE
from trimtab.model.meta import moment, timestamp
from trimtab.planning.plan import Change, Delete, Recheck, annotate
from trimtab.planning.requests import HttpGet, PodId, Result
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster import access
from trimtab.ray.cluster.annotations import DRAIN_TIMEOUT
from trimtab.ray.cluster.spec import METRICS_PORT, Cluster
from trimtab.ray.dashboard import serve
from trimtab.ray.embedded import ClusterView
from trimtab.ray.service import gateway
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.serve_cluster import endpoints_of
from trimtab.ray.service.upgrade import SETTLING_SECONDS

DELETE_AFTER = "trimtab/delete-after"
POLL_SECONDS = serve.METRICS_LAG_SECONDS + 2
"""Older Ray forgets a gauge once it is read, so a quicker second look would find none."""


def retire(ctx: ServiceContext) -> Iterator[Change]:
    for view in ctx.observed.owned(RAY_CLUSTER):
        host = ClusterView(view, ctx.observed, ctx.service.settings)
        if view.name in ctx.roles.clusters or view.terminating or _is_routed_to(ctx, host):
            continue
        due_at = _deletion_time(host)
        if due_at is None and _has_served(ctx, host):
            delay = max(ctx.service.spec.ray_cluster_deletion_delay_seconds, serve.METRICS_LAG_SECONDS)
            due = timestamp(ctx.observed.now + SETTLING_SECONDS + delay + 0.5)
            yield annotate(RAY_CLUSTER, view, {DELETE_AFTER: due}, f"it has been replaced, and goes at {due}")
        elif due_at is None or (ctx.wait_until(due_at) and _is_drained(ctx, host, due_at)):
            why = "it never served" if due_at is None else "it has been replaced"
            yield Delete(resource=RAY_CLUSTER, target=view, noun="RayCluster", why=why)


def recheck_routes(ctx: ServiceContext) -> list[Recheck]:
    """To an old view of them, a cluster that still has traffic may seem to have none."""
    services = [Recheck(SERVICE, each.key, each) for each in ctx.observed.owned(SERVICE)]
    routes = ctx.observed.owned(gateway.HTTP_ROUTE)
    return services + [Recheck(gateway.HTTP_ROUTE, each.key, each) for each in routes]


def _is_routed_to(ctx: ServiceContext, host: ClusterView) -> bool:
    if ctx.active is None and not endpoints_of(host):
        return False
    selected = (each.spec.selector.get(labels.CLUSTER) for each in ctx.observed.owned(SERVICE))
    return host.name in selected or gateway.backend_of(host.name) in gateway.weights(ctx.observed)


def _has_served(ctx: ServiceContext, host: ClusterView) -> bool:
    """One that is newer than the active cluster was only on trial, with traffic if that was incremental."""
    if ctx.active is not None and host.view.created_at <= ctx.active.host.view.created_at:
        return True
    return ctx.service.increments is not None and bool(endpoints_of(host))


def _deletion_time(host: ClusterView) -> float | None:
    try:
        return moment(host.view.metadata.annotations.get(DELETE_AFTER))
    except ValueError:
        return None


def _is_drained(ctx: ServiceContext, host: ClusterView, since: float) -> bool:
    """By Serve's own counts of requests in flight. A pod that cannot say is not waited for."""
    cluster = host.cluster
    if cluster is None or ctx.wait_until(since + _patience(cluster)):
        return True
    ports = {group.name: group.port("metrics-export-port", METRICS_PORT) for group in cluster.groups}
    requests = [
        HttpGet(
            PodId.of(pod),
            ports.get(pod.metadata.labels.get(labels.GROUP, ""), METRICS_PORT),
            serve.METRICS_PATH,
            serve.ongoing_requests,
            access.token_location(cluster),
            every=POLL_SECONDS,
        )
        for pod in host.pods
        if pod.status.pod_ip and not (pod.terminating or pod.ended)
    ]
    ctx.requests += requests
    results = [ctx.observed.results.get(ask) for ask in requests]
    return all(each is not None and not each.value and not _may_yet_say(each) for each in results)


def _may_yet_say(answer: Result) -> bool:
    return answer.failing_since is not None and answer.at < answer.failing_since + POLL_SECONDS


def _patience(cluster: Cluster) -> float:
    try:
        return DRAIN_TIMEOUT.read(cluster.subject)
    except ValueError:
        return DRAIN_TIMEOUT.default
