"""The Gateway and the route of incremental upgrades."""

import pytest

from tests.support.conditions import holds
from tests.unit.ray.service.harness import head_with, incremental, serving
from trimtab.ray.service.routing import GATEWAY, HTTP_ROUTE


def split(harness, *clusters):
    (rule,) = harness.children[HTTP_ROUTE]["web-httproute"]["spec"]["rules"]
    weights = {each["name"]: each["weight"] for each in rule["backendRefs"]}
    return tuple(weights.get(f"{cluster.name}-serve-svc") for cluster in clusters)


def under_way():
    harness = serving(**incremental()).upgrade()
    assert split(harness, harness.active, harness.pending) == (75, 25)
    return harness, harness.active, harness.pending


def test_they_replace_the_serve_service():
    harness = serving(**incremental())
    listener = {"name": "http", "protocol": "HTTP", "port": 80}
    assert harness.children[GATEWAY]["web-gateway"]["spec"] == {
        "gatewayClassName": "edge",
        "listeners": [listener],
    }
    assert (list(harness.services), split(harness, harness.active)) == (["web-head-svc"], (100,))
    assert harness.status["numServeEndpoints"] == 2
    harness.edit(upgradeStrategy=None).settle()
    assert (
        not harness.children[GATEWAY]
        and not harness.children[HTTP_ROUTE]
        and "web-serve-svc" in harness.services
    )


def test_traffic_moves_a_step_each_interval_within_the_capacity():
    harness, old, new = under_way()
    assert "replicas" not in new.spec["workerGroupSpecs"][0]
    steps = [split(harness.settle(after=wait), old, new) for wait in (8, 2, 10, 10)]
    assert steps == [(75, 25), (50, 50), (25, 75), (None, 100)]
    capacities = [[each["target_capacity"] for each in cluster.serve.received] for cluster in (old, new)]
    assert capacities == [[100, 50], [0, 50, 100]]
    assert (harness.active, old.name in harness.clusters) == (new, True)


def test_a_return_to_the_old_spec_takes_the_same_steps_back():
    harness, old, new = under_way()
    harness.settle(after=10).edit(head_with())
    assert split(harness.settle(after=10), old, new) == (75, 25) and holds(
        harness.status, "RollbackInProgress"
    )
    assert split(harness.settle(after=10), old, new) == (100, None)
    assert (harness.condition("RollbackInProgress"), harness.reason()) == (None, "UpToDate")
    assert new.name in harness.clusters and new.name not in harness.settle(after=63).clusters


def set_readiness(cluster, ready):
    for name in cluster.pods:
        cluster.edit_pod(name, {"status": {"conditions": [{"type": "Ready", "status": str(ready)}]}})


def test_a_cluster_that_had_traffic_may_finish_its_requests_though_it_takes_no_more():
    harness, _, new = under_way()
    set_readiness(new, False)
    harness.edit(head_with()).settle(after=10).settle(after=10)
    assert (harness.pending, new.name in harness.clusters) == (None, True)
    assert new.name not in harness.settle(after=63).clusters


def test_no_interval_is_kept_while_the_old_cluster_takes_no_requests():
    harness, old, new = under_way()
    set_readiness(old, False)
    assert [split(harness.settle(after=wait), old, new) for wait in (0, 3)] == [(50, 50), (None, 100)]


def test_the_surge_is_limited_again_once_the_old_cluster_recovers():
    harness = serving(**incremental(maxSurgePercent=25)).upgrade(room=50)
    old, new = harness.active, harness.pending
    set_readiness(old, False)
    assert harness.settle(after=3).roles.pending.capacity == 100
    set_readiness(old, True)
    assert split(harness.settle(after=10), old, new) == (50, 50)
    assert [each["target_capacity"] for each in new.serve.received] == [0, 25, 100, 50]


def test_a_cluster_that_stops_answering_loses_its_traffic_and_its_place_in_the_route_at_once():
    harness, old, new = under_way()
    set_readiness(new, False)
    assert split(harness.settle(), old, new) == (100, None)


@pytest.mark.parametrize(
    ("gateway_conditions", "reason", "words"),
    [
        ({"Accepted": "Unknown"}, "Routing", "Gateway web-gateway is not Accepted"),
        ({"Programmed": "False"}, "GatewayNotReady", "Gateway web-gateway is not Programmed"),
        ({"ResolvedRefs": "False"}, "GatewayNotReady", "HTTPRoute web-httproute is not ResolvedRefs"),
    ],
)
def test_no_step_is_taken_until_the_gateway_accepts_the_route(gateway_conditions, reason, words):
    harness = serving(**incremental())
    harness.gateway_conditions |= gateway_conditions
    assert (harness.upgrade().roles.pending.capacity, harness.reason()) == (0, reason)
    assert words in harness.message()


def test_without_the_api_the_serve_service_stays_and_status_says_what_is_missing():
    harness = serving(cluster={"enableInTreeAutoscaling": True})
    harness.unavailable = dict.fromkeys((GATEWAY, HTTP_ROUTE), "It is not installed.")
    assert harness.edit(**incremental()).settle().reason() == "ApiUnavailable"
    assert "web-serve-svc" in harness.services and set(harness.plan().missing_apis) == {GATEWAY, HTTP_ROUTE}
