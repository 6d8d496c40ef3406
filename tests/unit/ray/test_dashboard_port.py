"""Everything that needs the dashboard's port agrees on it."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, env
from tests.unit.ray.test_drain import NO_SUCH_JOB, DrainHarness, calls
from trimtab.model.core import SERVICE
from trimtab.ray.cluster.features.ingress import INGRESS, ROUTE
from trimtab.ray.cluster.features.network_policy import NETWORK_POLICY
from trimtab.ray.dashboard import nodes

DECLARED = {"ports": [{"name": "dashboard", "containerPort": 9265}]}
OWN_COMMAND = DECLARED | {"command": ["bash", "-c", "ray start --head --block --dashboard-port=9265"]}
OLD_RAY = "2.46.0"
"""Its probes call the dashboard."""

heads = pytest.mark.parametrize(
    ("head", "port"),
    [
        ({"template": template(OLD_RAY, OWN_COMMAND)}, 9265),
        # The generated command does not move the dashboard, whatever port the container declares.
        ({"template": template(OLD_RAY, DECLARED)}, 8265),
        ({"rayStartParams": {"dashboard-port": "9000"}}, 9000),
    ],
    ids=["own command", "generated command", "flag"],
)


@heads
def test_a_drain_dials_it(head, port):
    harness = DrainHarness(head=head, ray=OLD_RAY).edit(replicas=1)
    assert {request.port for request in harness.plan().requests} == {port}
    harness.settle().job = NO_SUCH_JOB
    decided = harness.plan()
    assert {request.port for request in decided.requests} == {port}
    assert [call.port for call in calls(decided)] == [port]


@heads
def test_a_liveness_check_dials_it(head, port):
    harness = ClusterHarness(ray_cluster(head=head, ray=OLD_RAY)).settle()
    harness.silence(harness.workers[0], 30)
    assert [each.port for each in harness.plan().requests if each.path == nodes.NODES_PATH] == [port]


@heads
def test_the_probes_and_the_history_collector_call_it(head, port):
    collector = {"image": "collector", "env": [{"name": "STORAGE_BACKEND", "value": "local"}]}
    manifest = ray_cluster(head=head, ray=OLD_RAY, historyServerOptions={"collectorOptions": collector})
    harness = ClusterHarness(manifest).settle()
    ray, sidecar = harness.pods[harness.head]["spec"]["containers"]
    for probe in ("livenessProbe", "readinessProbe"):
        assert f"localhost:{port}{nodes.GCS_HEALTH_PATH}" in ray[probe]["exec"]["command"][-1]
    assert env(sidecar)["RAY_DASHBOARD_ADDRESS"] == f"http://localhost:{port}"


@heads
def test_the_network_policy_lets_a_submitter_reach_it(head, port):
    harness = ClusterHarness(ray_cluster(head=head, ray=OLD_RAY, networkPolicy={"mode": "DenyAll"}))
    job = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "job", "uid": "job-uid", "controller": True}
    mode = {"ray.io/job-submission-mode": "K8sJobMode"}
    harness.cluster["metadata"] |= {"labels": mode, "ownerReferences": [job]}
    policy = harness.settle().children[NETWORK_POLICY]["demo-head"]
    assert policy["spec"]["ingress"][1]["ports"] == [{"protocol": "TCP", "port": port}]


@heads
def test_the_ingress_points_at_the_port_of_the_service(head, port):
    harness = ClusterHarness(ray_cluster(head=head | {"enableIngress": True}, ray=OLD_RAY))
    harness.unavailable[ROUTE] = "It is not installed."
    (ingress,), (service,) = (harness.settle().children[each].values() for each in (INGRESS, SERVICE))
    (exposed,) = (each["port"] for each in service["spec"]["ports"] if each["name"] == "dashboard")
    assert exposed == (9265 if "template" in head else port)
    assert ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["port"] == {
        "number": exposed
    }
