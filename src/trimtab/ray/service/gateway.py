"""The Gateway and the HTTPRoute that split the traffic of an incremental upgrade."""

from collections.abc import Iterator, Sequence

from trimtab.model.core import ReportedCondition
from trimtab.model.meta import Json, Part, Resource, View
from trimtab.model.text import clean
from trimtab.planning import dependents
from trimtab.planning.cause import Cause
from trimtab.planning.dependents import Dependent
from trimtab.planning.observed import Observed
from trimtab.planning.reasons import Reason
from trimtab.ray import embedded
from trimtab.ray.api.service import RAY_SERVICE
from trimtab.ray.cluster.features.services import serve_ports
from trimtab.ray.service.context import ServiceContext

_GROUP = "gateway.networking.k8s.io"


class _Conditions(Part, frozen=True):
    conditions: tuple[ReportedCondition, ...] = ()


class Gateway(View, frozen=True):
    status: _Conditions = _Conditions()


class _Backend(Part, frozen=True):
    name: str
    weight: int = 1


class _Rule(Part, frozen=True):
    backend_refs: tuple[_Backend, ...] = ()


class _RouteSpec(Part, frozen=True):
    rules: tuple[_Rule, ...] = ()


class _RouteStatus(Part, frozen=True):
    parents: tuple[_Conditions, ...] = ()


class Route(View, frozen=True):
    spec: _RouteSpec = _RouteSpec()
    status: _RouteStatus = _RouteStatus()


GATEWAY = Resource(f"{_GROUP}/v1", "Gateway", "gateways", Gateway)
HTTP_ROUTE = Resource(f"{_GROUP}/v1", "HTTPRoute", "httproutes", Route)


def backend_of(cluster: str) -> str:
    """The name of a cluster's own Serve Service, which the cluster's planner creates."""
    return f"{cluster}-serve-svc"


def weights(observed: Observed) -> dict[str, int]:
    """The route's present weights, by Service. Those without traffic are left out."""
    rules = (rule for route in observed.owned(HTTP_ROUTE) for rule in route.spec.rules)
    return {backend.name: backend.weight for rule in rules for backend in rule.backend_refs if backend.weight}


def wanted(ctx: ServiceContext) -> Iterator[Dependent]:
    service = ctx.service
    if service.incremental is None:
        return
    marks, gateway = embedded.origin_labels(RAY_SERVICE, service.subject), f"{service.name}-gateway"
    listener = {"name": "http", "protocol": "HTTP", "port": 80}
    spec: Json = {"gatewayClassName": service.incremental.gateway_class_name, "listeners": [listener]}
    why = "upgrades are incremental"
    yield Dependent(GATEWAY, gateway, {"spec": spec}, why, marks, updatable=True, needed_by_pods=False)
    if backends := list(_backends(ctx)):
        parent = {"group": _GROUP, "kind": "Gateway", "name": gateway, "namespace": ctx.subject.key.namespace}
        rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": backends}
        content, name = {"spec": {"parentRefs": [parent], "rules": [rule]}}, f"{service.name}-httproute"
        yield Dependent(HTTP_ROUTE, name, content, why, marks, updatable=True, needed_by_pods=False)


def why_not_routed(ctx: ServiceContext) -> Cause | None:
    """Why the traffic may not be split as the roles say."""
    observed = ctx.observed
    for each in wanted(ctx):
        if each.resource in observed.unavailable:
            return dependents.missing_api(observed, each)
    for gateway in observed.owned(GATEWAY):
        if cause := _unmet_condition(GATEWAY, gateway, gateway.status.conditions, ("Accepted", "Programmed")):
            return cause
    shares = {backend_of(role.cluster): role.traffic for role in (ctx.roles.active, ctx.roles.pending)}
    if weights(observed) != {name: share for name, share in shares.items() if share}:
        return Cause(Reason.ROUTING, "The HTTPRoute is being updated.")
    for route in observed.owned(HTTP_ROUTE):
        conditions = [each for parent in route.status.parents for each in parent.conditions]
        if cause := _unmet_condition(HTTP_ROUTE, route, conditions, ("Accepted", "ResolvedRefs")):
            return cause
    return None


def _backends(ctx: ServiceContext) -> Iterator[Json]:
    """Leaves out a backend without endpoints: some gateways fail the whole rule for it, even at weight 0."""
    for cluster, role in ((ctx.active, ctx.roles.active), (ctx.pending, ctx.roles.pending)):
        if ctx.active and cluster and cluster.parsed and (role.traffic or cluster.endpoints):
            ports = sorted(serve_ports(cluster.parsed), key=lambda port: port["name"] != "serve")
            target = {"group": "", "kind": "Service", "name": backend_of(cluster.name)}
            yield from (target | {"port": port["port"], "weight": role.traffic or 0} for port in ports[:1])


def _unmet_condition(
    resource: Resource[View], view: View, conditions: Sequence[ReportedCondition], types: Sequence[str]
) -> Cause | None:
    generation = view.metadata.generation
    fresh = {each.type: each for each in conditions if each.observed_generation in (0, generation)}
    for type in types:
        if (found := fresh.get(type)) is None or found.status != "True":
            refused = found is not None and found.status == "False"
            said = clean(found.message, 300) if found else ""
            summary = f"{resource.kind} {view.name} is not {type}. {said}".strip()
            advice = "Check that gatewayClassName names a class whose controller is running."
            return Cause(Reason.GATEWAY_NOT_READY if refused else Reason.ROUTING, summary, advice)
    return None
