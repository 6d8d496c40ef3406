"""The Gateway and the route of incremental upgrades."""

import pytest

from tests.unit.ray.service.scene import head_with, incremental, serving
from trimtab.planning.conditions import holds
from trimtab.ray.service.gateway import GATEWAY, HTTP_ROUTE


def split(scene, *hosts):
    (rule,) = scene.children[HTTP_ROUTE]["web-httproute"]["spec"]["rules"]
    weights = {each["name"]: each["weight"] for each in rule["backendRefs"]}
    return tuple(weights.get(f"{host.name}-serve-svc") for host in hosts)


def under_way():
    scene = serving(**incremental()).upgrade()
    assert split(scene, scene.active, scene.pending) == (75, 25)
    return scene, scene.active, scene.pending


def test_they_replace_the_serve_service():
    scene = serving(**incremental())
    listener = {"name": "http", "protocol": "HTTP", "port": 80}
    assert scene.children[GATEWAY]["web-gateway"]["spec"] == {
        "gatewayClassName": "edge",
        "listeners": [listener],
    }
    assert (list(scene.services), split(scene, scene.active)) == (["web-head-svc"], (100,))
    assert scene.status["numServeEndpoints"] == 2
    scene.edit(upgradeStrategy=None).settle()
    assert (
        not scene.children[GATEWAY] and not scene.children[HTTP_ROUTE] and "web-serve-svc" in scene.services
    )


def test_traffic_moves_a_step_each_interval_within_the_capacity():
    scene, old, new = under_way()
    assert "replicas" not in new.spec["workerGroupSpecs"][0]
    steps = [split(scene.settle(after=wait), old, new) for wait in (8, 2, 10, 10)]
    assert steps == [(75, 25), (50, 50), (25, 75), (None, 100)]
    capacities = [[each["target_capacity"] for each in host.serve.received] for host in (old, new)]
    assert capacities == [[100, 50], [0, 50, 100]]
    assert (scene.active, old.name in scene.hosts) == (new, True)


def test_a_return_to_the_old_spec_takes_the_same_steps_back():
    scene, old, new = under_way()
    scene.settle(after=10).edit(head_with())
    assert split(scene.settle(after=10), old, new) == (75, 25) and holds(scene.status, "RollbackInProgress")
    assert split(scene.settle(after=10), old, new) == (100, None)
    assert (scene.condition("RollbackInProgress"), scene.reason()) == (None, "UpToDate")
    assert new.name in scene.hosts and new.name not in scene.settle(after=63).hosts


def set_readiness(host, ready):
    for name in host.pods:
        host.edit_pod(name, {"status": {"conditions": [{"type": "Ready", "status": str(ready)}]}})


def test_no_interval_is_kept_while_the_old_cluster_takes_no_requests():
    scene, old, new = under_way()
    set_readiness(old, False)
    assert [split(scene.settle(after=wait), old, new) for wait in (0, 3)] == [(50, 50), (None, 100)]


def test_the_surge_is_limited_again_once_the_old_cluster_recovers():
    scene = serving(**incremental(maxSurgePercent=25)).upgrade(room=50)
    old, new = scene.active, scene.pending
    set_readiness(old, False)
    assert scene.settle(after=3).roles.pending.capacity == 100
    set_readiness(old, True)
    assert split(scene.settle(after=10), old, new) == (50, 50)
    assert [each["target_capacity"] for each in new.serve.received] == [0, 25, 100, 50]


def test_a_cluster_that_stops_answering_loses_its_traffic_and_its_place_in_the_route_at_once():
    scene, old, new = under_way()
    set_readiness(new, False)
    assert split(scene.settle(), old, new) == (100, None)


@pytest.mark.parametrize(
    ("verdicts", "reason", "words"),
    [
        ({"Accepted": "Unknown"}, "Routing", "Gateway web-gateway is not Accepted"),
        ({"Programmed": "False"}, "GatewayNotReady", "Gateway web-gateway is not Programmed"),
        ({"ResolvedRefs": "False"}, "GatewayNotReady", "HTTPRoute web-httproute is not ResolvedRefs"),
    ],
)
def test_no_step_is_taken_without_the_gateways_word(verdicts, reason, words):
    scene = serving(**incremental())
    scene.verdicts |= verdicts
    assert (scene.upgrade().roles.pending.capacity, scene.reason()) == (0, reason)
    assert words in scene.message()


def test_without_the_api_the_serve_service_stays_and_status_says_what_is_missing():
    scene = serving(cluster={"enableInTreeAutoscaling": True})
    scene.unavailable = dict.fromkeys((GATEWAY, HTTP_ROUTE), "It is not installed.")
    assert scene.edit(**incremental()).settle().reason() == "ApiUnavailable"
    assert "web-serve-svc" in scene.services and set(scene.plan().missing_apis) == {GATEWAY, HTTP_ROUTE}
