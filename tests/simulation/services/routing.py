"""How requests find a cluster: EndpointSlices, a Gateway's controller, and where both lead."""

from tests.simulation.manifests import CLUSTER, NAMESPACE, is_live
from tests.simulation.model.controllers import Controller
from tests.simulation.model.loop import later, now
from tests.simulation.model.storage import is_ready, key_of, labels_of, name_of, uid_of
from tests.simulation.services.manifests import SERVE_LABEL, SERVICE

STABLE_SERVICE, ROUTE = f"{SERVICE}-serve-svc", f"{SERVICE}-httproute"


def endpoints_among(pods, cluster_name):
    return _selected(pods, {CLUSTER: cluster_name, SERVE_LABEL: "true"})


def traffic(storage):
    """In per cent, by the name of each cluster that gets some."""
    route = storage.get("httproutes", NAMESPACE, ROUTE)
    return traffic_through(route or storage.get("services", NAMESPACE, STABLE_SERVICE))


def traffic_through(entrance):
    """The stable Service, or the route."""
    if entrance is None:
        return {}
    if entrance["kind"] == "Service":
        return {entrance["spec"]["selector"][CLUSTER]: 100}
    backends = _backends(entrance)
    return {each["name"].removesuffix("-serve-svc"): each["weight"] for each in backends if each["weight"]}


class EndpointSlices(Controller):
    """Only for the Services that lead to Serve."""

    def __init__(self, server):
        super().__init__(server, 0.2, ["services", "pods"])

    def sync(self):
        for service in self.storage.all("services"):
            if SERVE_LABEL not in (selector := service["spec"]["selector"]):
                continue
            pods, name = _selected(self.storage.all("pods"), selector), f"slice-{uid_of(service)}"
            if self.storage.get("endpointslices", NAMESPACE, name) is None:
                self.server.create("endpointslices", _empty_slice(service, name))
            endpoints = [{"conditions": {"ready": True}, "targetRef": {"uid": uid_of(pod)}} for pod in pods]
            self.server.patch("endpointslices", NAMESPACE, name, {"endpoints": endpoints})


class GatewayController(Controller):
    def __init__(self, server):
        super().__init__(server, 0.5, ["gateways", "httproutes", "services"])
        self._away_until = 0

    def go_away(self, seconds):
        self._away_until = now() + seconds
        later(seconds, self.wake)

    def sync(self):
        if now() < self._away_until:
            return
        for gateway in self.storage.all("gateways"):
            status = _conditions(gateway, Accepted=True, Programmed=True)
            self.server.patch("gateways", *key_of(gateway), {"status": status}, "status")
        for route in self.storage.all("httproutes"):
            resolved = all(self.storage.get("services", NAMESPACE, each["name"]) for each in _backends(route))
            status = {"parents": [_conditions(route, Accepted=True, ResolvedRefs=resolved)]}
            self.server.patch("httproutes", *key_of(route), {"status": status}, "status")


def _selected(pods, selector):
    members = (pod for pod in pods if selector.items() <= labels_of(pod).items())
    return [pod for pod in members if is_ready(pod) and is_live(pod)]


def _backends(route):
    return [backend for rule in route["spec"]["rules"] for backend in rule["backendRefs"]]


def _empty_slice(service, name):
    owner = {"apiVersion": "v1", "kind": "Service", "name": name_of(service), "uid": uid_of(service)}
    metadata = {
        "namespace": NAMESPACE,
        "name": name,
        "labels": labels_of(service) | {"kubernetes.io/service-name": name_of(service)},
        "ownerReferences": [owner | {"controller": True}],
    }
    return {"metadata": metadata}


def _conditions(body, **facts):
    seen = {"observedGeneration": body["metadata"]["generation"]}
    return {"conditions": [{"type": type, "status": str(holds)} | seen for type, holds in facts.items()]}
