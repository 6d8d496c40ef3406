"""A cluster's Services: the head's, the one for Serve, and the one that names multi-host workers."""

from collections.abc import Iterator

from trimtab.model.companions import Companion, watch
from trimtab.model.core import SERVICE
from trimtab.model.meta import Json
from trimtab.model.observed import Observed
from trimtab.model.validation import DNS_1035_LABEL, Problem
from trimtab.ray import labels, names
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.spec import DASHBOARD_PORT, GCS_PORT, METRICS_PORT, Cluster

ENABLE_SERVE_SERVICE = "ray.io/enable-serve-service"


def companions(cluster: Cluster, _: Observed) -> Iterator[Companion]:
    yield _head_service(cluster)
    if cluster.flag(ENABLE_SERVE_SERVICE):
        yield _serve_service(cluster)
    if any(group.hosts > 1 for group in cluster.workers):
        yield _worker_service(cluster)


def problems(cluster: Cluster) -> Iterator[Problem]:
    name = cluster.head_service.metadata.name
    if name and not DNS_1035_LABEL.fullmatch(name):
        yield Problem("spec.headGroupSpec.headService.metadata.name", f"{name!r} is not a valid Service name")
    if cluster.flag(ENABLE_SERVE_SERVICE) and not _serve_ports(cluster):
        field = "spec.headGroupSpec.template.spec.containers[0].ports"
        yield Problem(field, f"{ENABLE_SERVE_SERVICE} needs a port named serve or serve-*")


def head_ports(cluster: Cluster) -> dict[str, int]:
    head = cluster.head
    ports = {port.name or f"{port.container_port}-port": port.container_port for port in head.ray.ports} or {
        "client": head.port("ray-client-server-port", 10001),
        "gcs-server": head.port("port", GCS_PORT),
        "dashboard": head.port("dashboard-port", DASHBOARD_PORT),
        "serve": 8000,
    }
    if METRICS_PORT not in ports.values():
        ports.setdefault("metrics", METRICS_PORT)
    return dict(sorted(ports.items()))


def head_selector(cluster: Cluster) -> dict[str, str]:
    overridable = {labels.IDENTIFIER: names.label_value(f"{cluster.name}-head"), **labels.APPLICATION}
    own = cluster.head.template.metadata.labels | cluster.head.spec.labels
    fixed = {labels.CLUSTER: cluster.name, labels.NODE_TYPE: labels.HEAD}
    return {key: own.get(key, value) for key, value in overridable.items()} | fixed


def _head_service(cluster: Cluster) -> Companion:
    group, given = cluster.spec.head_group_spec, cluster.head_service
    selector = head_selector(cluster)
    taken = [value for port in given.spec.ports for value in (port.get("name"), port.get("port"))]
    ours = [
        {"name": name, "port": port, "appProtocol": "tcp"}
        for name, port in head_ports(cluster).items()
        if name not in taken and port not in taken
    ]
    service_type = given.spec.type or group.service_type or "ClusterIP"
    spec: Json = {
        **(group.head_service or {}).get("spec", {}),
        "type": service_type,
        "selector": selector,
        "ports": [*given.spec.ports, *ours],
    }
    if group.head_service is None and service_type == "ClusterIP":
        spec |= {"clusterIP": "None", "publishNotReadyAddresses": True}
    return Companion(
        SERVICE,
        cluster.head_service_name,
        {"spec": spec},
        "workers and clients find the head through it",
        labels=given.metadata.labels | selector,
        annotations=given.metadata.annotations | cluster.spec.head_service_annotations,
    )


def _serve_ports(cluster: Cluster) -> list[Json]:
    ports = head_ports(cluster).items()
    return [{"name": name, "port": port} for name, port in ports if f"{name}-".startswith("serve-")]


def _serve_service(cluster: Cluster) -> Companion:
    spec = {
        "type": cluster.spec.head_group_spec.service_type or "ClusterIP",
        "selector": {labels.CLUSTER: cluster.name},
        "ports": _serve_ports(cluster),
    }
    marks = {
        labels.ORIGIN_NAME: cluster.name,
        labels.ORIGIN_KIND: "RayCluster",
        labels.SERVE: f"{cluster.name}-serve",
    }
    name, why = f"{cluster.name}-serve-svc", f"{ENABLE_SERVE_SERVICE} asks for it"
    return Companion(SERVICE, name, {"spec": spec}, why, labels=marks, needed_by_pods=False)


def _worker_service(cluster: Cluster) -> Companion:
    spec = {
        "type": "ClusterIP",
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": {labels.CLUSTER: cluster.name, labels.NODE_TYPE: labels.WORKER},
    }
    marks = {"ray.io/headless-worker-svc": cluster.name}
    why = "the hosts of a replica find each other through it"
    return Companion(SERVICE, f"{cluster.name}-headless", {"spec": spec}, why, labels=marks)


FEATURE = Feature(problems=problems, companions=companions, watches=[watch(SERVICE)])
