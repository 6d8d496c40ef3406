"""The Services that keep their names while clusters come and go, and the endpoints behind them."""

from collections.abc import Iterator

from trimtab.model.core import SERVICE
from trimtab.model.meta import Part, Resource, View
from trimtab.planning import dependents
from trimtab.planning.dependents import Dependent
from trimtab.planning.plan import Change
from trimtab.ray import embedded, labels
from trimtab.ray.api.service import RAY_SERVICE
from trimtab.ray.cluster.features.services import serve_ports
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.service import gateway
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.gateway import GATEWAY, HTTP_ROUTE
from trimtab.ray.service.spec import Service


class _Readiness(Part, frozen=True):
    ready: bool = False


class _Target(Part, frozen=True):
    uid: str = ""


class _Endpoint(Part, frozen=True):
    conditions: _Readiness = _Readiness()
    target_ref: _Target = _Target()


class EndpointSlice(View, frozen=True):
    endpoints: tuple[_Endpoint, ...] | None = None


ENDPOINT_SLICE = Resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", EndpointSlice)
"""Kubernetes copies a Service's labels to its slices, so those of ours can be watched alone."""


def converge(ctx: ServiceContext) -> Iterator[Change]:
    observed, service = ctx.observed, ctx.service
    yield from dependents.converge(observed, RAY_SERVICE, list(gateway.wanted(ctx)))
    if service.incremental is None:
        for resource in (GATEWAY, HTTP_ROUTE):
            yield from dependents.prune(observed.owned(resource), resource, ())
    if not (wanted := list(stable(ctx))):
        return
    yield from dependents.converge(observed, RAY_SERVICE, wanted)
    # A new name may be taken, and clients must not be left with neither.
    if all(dependents.find(observed, SERVICE, each.name) for each in wanted):
        yield from dependents.prune(observed.owned(SERVICE), SERVICE, wanted)


def stable(ctx: ServiceContext) -> Iterator[Dependent]:
    """The head's Service and Serve's, both for the active cluster."""
    service = ctx.service
    if (cluster := ctx.active.parsed if ctx.active else None) is not None:
        yield embedded.stable_head_service(RAY_SERVICE, service.subject, cluster)
        # A service that turns to incremental upgrades keeps this one, since its clients still use it.
        if service.incremental is None or dependents.find(ctx.observed, SERVICE, _serve_name(service)):
            yield _serve_service(service, cluster)


def all_select(ctx: ServiceContext, cluster: str) -> bool:
    staying = (each for each in ctx.observed.owned(SERVICE) if not each.terminating)
    return {each.spec.selector.get(labels.CLUSTER) for each in staying} == {cluster}


def count_endpoints(ctx: ServiceContext) -> int:
    if ENDPOINT_SLICE in ctx.observed.unavailable:
        return len(ctx.active.endpoints) if ctx.active else 0
    names = [_serve_name(ctx.service)]
    if ctx.service.incremental and ctx.active:
        names = [gateway.backend_of(name) for name in ctx.roles.clusters]
    slices = ctx.observed.related(ENDPOINT_SLICE)
    ours = (each for each in slices if each.metadata.labels.get("kubernetes.io/service-name") in names)
    return len({end.target_ref.uid for each in ours for end in each.endpoints or () if end.conditions.ready})


def _serve_name(service: Service) -> str:
    return service.serve_service.metadata.name or f"{service.name}-serve-svc"


def _serve_service(service: Service, cluster: Cluster) -> Dependent:
    given = service.serve_service
    own = {port.get("name"): port for port in given.spec.ports}
    spec = {
        **(service.spec.serve_service or {}).get("spec", {}),
        "type": given.spec.type or cluster.spec.head_group_spec.service_type or "ClusterIP",
        "selector": {labels.CLUSTER: cluster.name, labels.SERVE: "true"},
        "ports": [own.get(port["name"], port) for port in serve_ports(cluster)] or list(given.spec.ports),
    }
    marks = embedded.origin_labels(RAY_SERVICE, service.subject) | {labels.SERVE: f"{service.name}-serve"}
    name, why = _serve_name(service), "requests reach the current cluster through it"
    metadata = given.metadata
    wanted = Dependent(SERVICE, name, {"spec": spec}, why, metadata.labels | marks, metadata.annotations)
    return embedded.stable_service(service.subject, wanted)
