"""Removes the clusters that have no role: at once if they never served, else when their requests are done."""

from collections.abc import Iterator

from trimtab.model.asks import Answer, HttpGet, PodId
from trimtab.model.conditions import moment, timestamp
from trimtab.model.core import SERVICE
from trimtab.model.plan import Change, Delete, Recheck, annotate
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster import auth
from trimtab.ray.cluster.policy import DRAIN_TIMEOUT
from trimtab.ray.cluster.spec import METRICS_PORT, Cluster
from trimtab.ray.embedded import Host
from trimtab.ray.service import gateway, serve_api
from trimtab.ray.service.site import endpoints_of
from trimtab.ray.service.succession import SETTLING_SECONDS
from trimtab.ray.service.work import Work

DELETE_AFTER = "trimtab/delete-after"
POLL_SECONDS = serve_api.METRICS_LAG_SECONDS + 2
"""Older Ray forgets a gauge once it is read, so a quicker second look would find none."""


def retire(work: Work) -> Iterator[Change]:
    for view in work.observed.owned(RAY_CLUSTER):
        host = Host(view, work.observed, work.service.settings)
        if view.name in work.roles.clusters or view.terminating or _is_routed_to(work, host):
            continue
        due_at = _deletion_time(host)
        if due_at is None and _has_served(work, host):
            delay = max(work.service.spec.ray_cluster_deletion_delay_seconds, serve_api.METRICS_LAG_SECONDS)
            due = timestamp(work.observed.now + SETTLING_SECONDS + delay + 0.5)
            yield annotate(RAY_CLUSTER, view, {DELETE_AFTER: due}, f"it has been replaced, and goes at {due}")
        elif due_at is None or (work.is_due(due_at) and _is_drained(work, host, due_at)):
            why = "it never served" if due_at is None else "it has been replaced"
            yield Delete(resource=RAY_CLUSTER, target=view, noun="RayCluster", why=why)


def recheck_routes(work: Work) -> list[Recheck]:
    """To an old view of them, a cluster that still has traffic may seem to have none."""
    services = [Recheck(SERVICE, each.key, each) for each in work.observed.owned(SERVICE)]
    routes = work.observed.owned(gateway.HTTP_ROUTE)
    return services + [Recheck(gateway.HTTP_ROUTE, each.key, each) for each in routes]


def _is_routed_to(work: Work, host: Host) -> bool:
    if work.active is None and not endpoints_of(host):
        return False
    selected = (each.spec.selector.get(labels.CLUSTER) for each in work.observed.owned(SERVICE))
    return host.name in selected or gateway.backend_of(host.name) in gateway.weights(work.observed)


def _has_served(work: Work, host: Host) -> bool:
    """One that is newer than the active cluster was only on trial, with traffic if that was incremental."""
    if work.active is not None and host.view.created_at <= work.active.host.view.created_at:
        return True
    return work.service.increments is not None and bool(endpoints_of(host))


def _deletion_time(host: Host) -> float | None:
    try:
        return moment(host.view.metadata.annotations.get(DELETE_AFTER))
    except ValueError:
        return None


def _is_drained(work: Work, host: Host, since: float) -> bool:
    """By Serve's own counts of requests in flight. A pod that cannot say is not waited for."""
    cluster = host.cluster
    if cluster is None or work.is_due(since + _patience(cluster)):
        return True
    ports = {group.name: group.port("metrics-export-port", METRICS_PORT) for group in cluster.groups}
    asks = [
        HttpGet(
            PodId.of(pod),
            ports.get(pod.metadata.labels.get(labels.GROUP, ""), METRICS_PORT),
            serve_api.METRICS_PATH,
            serve_api.ongoing_requests,
            auth.token_location(cluster),
            every=POLL_SECONDS,
        )
        for pod in host.pods
        if pod.status.pod_ip and not (pod.terminating or pod.ended)
    ]
    work.asks += asks
    answers = [work.observed.answers.get(ask) for ask in asks]
    return all(each is not None and not each.value and not _may_yet_say(each) for each in answers)


def _may_yet_say(answer: Answer) -> bool:
    return answer.failing_since is not None and answer.at < answer.failing_since + POLL_SECONDS


def _patience(cluster: Cluster) -> float:
    try:
        return DRAIN_TIMEOUT.of(cluster)
    except ValueError:
        return DRAIN_TIMEOUT.default
