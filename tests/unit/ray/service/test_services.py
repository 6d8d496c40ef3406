"""The Services that outlast the clusters, and the pods that they lead to."""

import pytest

from tests.unit.ray.harness import actions, deleted, env
from tests.unit.ray.service.scene import head_with, serving
from trimtab.planning.plan import Create
from trimtab.planning.requests import Outcome
from trimtab.ray.labels import SERVE
from trimtab.ray.service.services import ENDPOINT_SLICE

HTTP = {"name": "serve", "port": 8000}
OWN_PORT = {"name": "serve", "port": 80, "targetPort": 8000}


def ports(**numbers):
    return head_with(
        ports=[{"name": name.replace("_", "-"), "containerPort": n} for name, n in numbers.items()]
    )


def head_label(scene):
    return scene.active.pods[scene.active.head]["metadata"]["labels"][SERVE]


def test_the_usual_two():
    scene = serving()
    head, serve = scene.services["web-head-svc"], scene.services["web-serve-svc"]
    assert head["spec"]["selector"]["ray.io/node-type"] == "head"
    assert head["metadata"]["labels"]["ray.io/identifier"] == "web-head"
    selector = {"ray.io/cluster": scene.active.name, SERVE: "true"}
    assert serve["spec"] == {"type": "ClusterIP", "selector": selector, "ports": [HTTP]}


@pytest.mark.parametrize(
    ("cluster", "given", "spec"),
    [
        ({}, {"type": "NodePort", "ports": [OWN_PORT]}, {"type": "NodePort", "ports": [OWN_PORT]}),
        ({}, {"sessionAffinity": "ClientIP"}, {"sessionAffinity": "ClientIP", "ports": [HTTP]}),
        (
            ports(serve=8000, serve_grpc=9000, server=1),
            {},
            {"ports": [HTTP, {"name": "serve-grpc", "port": 9000}]},
        ),
        (ports(http=8000), {"ports": [{"port": 8000}]}, {"ports": [{"port": 8000}]}),
    ],
)
def test_serve_service_is_the_starting_point(cluster, given, spec):
    metadata = {"labels": {"team": "a"}, "annotations": {"lb": "internal"}}
    template = {"metadata": metadata, "spec": given | {"selector": {"app": "other"}}}
    scene = serving().edit(cluster, serveService=template).settle(after=5)
    service = scene.services["web-serve-svc"]
    assert service["spec"].items() >= spec.items()
    assert service["spec"]["selector"] == {"ray.io/cluster": scene.active.name, SERVE: "true"}
    assert all(service["metadata"][name].items() >= marks.items() for name, marks in metadata.items())


def test_a_renamed_service_goes_only_when_its_successor_exists():
    scene = serving().edit(serveService={"metadata": {"name": "shop"}})
    decided = scene.plan()
    assert ([each.key.name for each in actions(decided, Create)], deleted(decided)) == (["shop"], [])
    assert (set(scene.settle().services), scene.status["numServeEndpoints"]) == ({"shop", "web-head-svc"}, 2)


def test_the_heads_service_type_changes_with_the_cluster_and_not_before():
    scene = serving().edit({"headGroupSpec": {"serviceType": "NodePort"}}).upgrade(status="DEPLOYING")
    assert {each["spec"]["type"] for each in scene.services.values()} == {"ClusterIP"}
    scene.pending.serve.status = "RUNNING"
    assert {each["spec"]["type"] for each in scene.settle().services.values()} == {"NodePort"}


@pytest.mark.parametrize(
    ("proxy", "at_once", "later"),
    [
        (Outcome.REFUSED, "false", "false"),
        (Outcome.SILENT, "true", "false"),
        (Outcome.ANSWERED, "true", "true"),
    ],
)
def test_the_head_takes_requests_while_its_proxy_is_healthy(proxy, at_once, later):
    scene = serving()
    scene.active.serve.proxy = proxy
    assert head_label(scene.settle()) == at_once
    assert head_label(scene.settle(after=2)) == later
    scene.active.serve.proxy = Outcome.ANSWERED
    assert head_label(scene.settle(after=2)) == "true"


def test_an_excluded_head_takes_none_and_a_service_without_endpoints_says_so():
    scene = serving().edit(excludeHeadPodFromServeSvc=True).settle()
    assert (head_label(scene), scene.status["numServeEndpoints"]) == ("false", 1)
    scene.active.edit_pod(scene.active.workers[0], {"status": {"conditions": []}})
    assert (scene.settle().reason("Ready"), scene.reason()) == ("ZeroServeEndpoints", "NoEndpoints")
    assert "serviceStatus" not in scene.status


def test_pods_are_counted_where_endpoint_slices_are_denied():
    scene = serving()
    scene.unavailable, scene.services["web-serve-svc"]["metadata"]["name"] = {ENDPOINT_SLICE: "Denied."}, "x"
    assert scene.plan().status["numServeEndpoints"] == 2


def test_the_pods_additions():
    host = serving().active
    head, worker = (host.pods[name]["spec"]["containers"][0] for name in (host.head, *host.workers))
    assert env(head)["RAY_SERVE_KV_TIMEOUT_S"] == env(worker)["RAY_gcs_server_request_timeout_seconds"] == "5"
    assert "localhost:8000/-/healthz" in worker["readinessProbe"]["exec"]["command"][-1]
    assert worker["readinessProbe"]["failureThreshold"] == 1
    assert "/-/healthz" not in str([head["readinessProbe"], worker["livenessProbe"]])
