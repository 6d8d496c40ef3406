"""The operator's environment switches, and edits of the head's Service."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, actions, condition, created, deleted, merged
from trimtab.model.core import SERVICE
from trimtab.planning.plan import Patch
from trimtab.ray.settings import Settings


def worker(decided):
    return created(decided)[-1]["spec"]


@pytest.mark.parametrize(
    ("variable", "value", "shows"),
    [
        ("ENABLE_INIT_CONTAINER_INJECTION", "false", lambda plan: "initContainers" not in worker(plan)),
        (
            "ENABLE_PROBES_INJECTION",
            "False",
            lambda plan: "livenessProbe" not in worker(plan)["containers"][0],
        ),
        ("ENABLE_LOGIN_SHELL", "true", lambda plan: "-cl" in worker(plan)["containers"][0]["command"]),
        (
            "ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE",
            "true",
            lambda plan: "clusterIP" not in created(plan, "Service")[0]["spec"],
        ),
    ],
)
def test_a_switch_shapes_pods_and_services(variable, value, shows):
    assert shows(ClusterHarness(settings=Settings().switched_by({variable: value})).plan())
    assert not shows(ClusterHarness(settings=Settings().switched_by({variable: ""})).plan())


@pytest.mark.parametrize(("value", "removed"), [("true", 1), ("false", 0)])
def test_an_autoscaled_group_shrinks_without_names_only_if_asked(value, removed):
    settings = Settings().switched_by({"ENABLE_RANDOM_POD_DELETE": value})
    harness = ClusterHarness(ray_cluster(enableInTreeAutoscaling=True), settings).settle()
    harness.cluster["spec"]["workerGroupSpecs"][0]["replicas"] = 1
    assert len(deleted(harness.plan())) == removed


NODE_PORT = {"serviceType": "NodePort"}
OTHER_PORTS = {"template": template(container={"ports": [{"name": "gcs-server", "containerPort": 6380}]})}
OTHER_LABELS = {"template": template(metadata={"labels": {"app.kubernetes.io/name": "mine"}})}


def edited(before, after):
    harness = ClusterHarness(ray_cluster(head=before)).settle()
    harness.cluster = merged(harness.cluster, {"spec": {"headGroupSpec": after}})
    return harness


def outcome(harness):
    decided = harness.plan()
    patched = any(patch.resource == SERVICE for patch in actions(decided, Patch))
    return patched, (condition(decided, "HeadServiceOutdated") or {}).get("reason")


@pytest.mark.parametrize(
    ("before", "after", "held"),
    [
        (NODE_PORT, {"serviceType": "LoadBalancer"}, None),
        (NODE_PORT, {"headService": {"metadata": {"annotations": {"a": "b"}}}}, None),
        (NODE_PORT, {"headService": {"spec": {"ports": [{"name": "extra", "port": 81}]}}}, None),
        ({}, NODE_PORT, "ClusterIPIsImmutable"),
        ({}, OTHER_PORTS, "HeadIsOutdated"),
        ({}, OTHER_LABELS, "HeadIsOutdated"),
    ],
)
def test_an_edit_reaches_the_head_service_or_is_reported(before, after, held):
    assert outcome(edited(before, after)) == (held is None, held)


def test_a_held_edit_is_applied_with_the_next_head():
    harness = edited({}, OTHER_LABELS)
    del harness.pods[harness.head]
    selector = harness.settle().children[SERVICE]["demo-head-svc"]["spec"]["selector"]
    assert selector["app.kubernetes.io/name"] == "mine"
    assert outcome(harness) == (False, None)


def test_a_take_over_does_not_undo_a_hand_made_load_balancer():
    harness = edited(NODE_PORT, {})
    service = harness.children[SERVICE]["demo-head-svc"]
    service["metadata"]["annotations"], service["spec"]["type"] = {}, "LoadBalancer"
    assert outcome(harness) == (False, "TakenOverAsItWas")
