"""RayCluster against a real API server."""

import json
import time
from contextlib import ExitStack

import pytest

from tests.support.audit import Audit
from tests.support.dashboard import stand_in_ray
from tests.support.manifests import group, ray_cluster, template
from tests.support.proxy import Proxy
from tests.support.waiting import eventually


def test_a_cluster_gets_its_pods_service_status_and_events(kube, operator):
    kube.create(ray_cluster())
    kube.wait_ready()

    head, status = kube.get("pods", kube.head()), kube.status()
    assert len(kube.workers()) == 2
    assert (
        kube.get("services", "demo-head-svc")["spec"]["selector"].items()
        <= head["metadata"]["labels"].items()
    )
    assert status["head"] == {
        "podName": head["metadata"]["name"],
        "podIP": head["status"]["podIP"],
        "serviceName": "demo-head-svc",
        "serviceIP": head["status"]["podIP"],
    }
    assert (status["state"], status["readyWorkerReplicas"], status["desiredCPU"]) == ("ready", 2, "1500m")
    assert status["endpoints"]["dashboard"] == "8265"
    reasons = {"CreatedSecret", "CreatedHeadPod", "CreatedWorkerPod"}
    eventually(lambda: reasons <= {event["reason"] for event in kube.list("events")})
    assert kube.kubectl("get", "rayclusters", "--no-headers").split()[-2:] == ["True", "AllPodsReady"]
    assert "workersToDelete" in kube.kubectl("explain", "raycluster.spec.workerGroupSpecs.scaleStrategy")


@pytest.mark.parametrize("watch_delay", [0, pytest.param(5, marks=pytest.mark.slow)])
def test_scaling_makes_no_more_requests_than_it_needs(sandbox, kube, start_operator, watch_delay):
    with Proxy(sandbox, watch_delay) as proxy, ExitStack() as stack:
        kube.create(ray_cluster())
        start_operator(server=proxy.url)
        kube.wait_ready()
        stack.enter_context(stand_in_ray(sandbox, kube, busy=False))
        first, audit = set(kube.workers()), Audit(sandbox)

        kube.scale(6)
        eventually(lambda: len(kube.workers()) >= 6)
        for turn in range(3):  # Passes that run before the watch has shown the new pods.
            kube.patch("rayclusters", "demo", {"metadata": {"labels": {"turn": str(turn)}}})
        kube.scale(5)
        kube.wait_ready()
        time.sleep(watch_delay + 1)

        assert len(audit.matching("create", "pods")) == 4
        assert len(audit.matching("delete", "pods")) == 1
        assert len(kube.workers()) == 5
        assert first < set(kube.workers())


def test_with_no_dashboard_a_scale_down_is_drained_by_a_job(kube, operator):
    kube.create(ray_cluster())
    kube.wait_ready()
    kube.scale(1)
    eventually(lambda: len(kube.workers()) == 1)
    assert operator.logged("Created Job demo-drain-")
    eventually(lambda: not kube.list("jobs"))


@pytest.mark.slow
def test_a_ready_cluster_costs_no_request_even_across_a_restart(sandbox, kube, start_operator):
    first = start_operator()
    kube.create(ray_cluster())
    kube.wait_ready()
    eventually(lambda: len(kube.list("events")) >= 3)
    audit = Audit(sandbox)
    time.sleep(60)
    assert [call for call in audit.calls() if call.resource != "leases"] == []

    first.stop()
    second = start_operator()
    eventually(lambda: second.logged("leading"))
    time.sleep(1.5)
    assert audit.writes() == []


def test_named_ended_and_ungrouped_workers_go(kube, operator):
    kube.create(ray_cluster(groups=[group("small", 3), group("spare", 1)]))
    kube.wait_ready()
    named, failing, staying = (name for name in kube.workers() if "-small-" in name)

    kube.edit("workerGroupSpecs", [group("small", 2, scaleStrategy={"workersToDelete": [named]})])
    eventually(lambda: set(kube.workers()) == {failing, staying})

    kube.patch("pods", f"{failing}/status", {"status": {"phase": "Failed", "reason": "Evicted"}})
    eventually(lambda: len(kube.workers()) == 2 and failing not in kube.workers())
    assert staying in kube.workers()


def test_an_invalid_spec_is_named_and_its_pods_are_left_alone(sandbox, kube, operator):
    kube.create(ray_cluster())
    kube.wait_ready()
    audit = Audit(sandbox)

    kube.edit("workerGroupSpecs", [group(replicas=0, minReplicas=3, maxReplicas=1)])
    assert "spec.workerGroupSpecs[0].maxReplicas" in kube.wait_reason("InvalidSpec")
    eventually(lambda: "InvalidRayClusterSpec" in {event["reason"] for event in kube.list("events")})
    assert [call for call in audit.writes() if call.resource == "pods"] == []

    kube.edit("workerGroupSpecs", [group(replicas=1)])
    kube.wait_ready()


def test_a_spec_too_deep_to_decode_troubles_only_itself(kube, start_operator):
    hollow = json.dumps(ray_cluster("deep", head={"template": template(abyss="HERE")}))
    body = hollow.replace('"HERE"', "[" * 3000 + '"]\\""' + "]" * 3000)
    kube.kubectl(
        "create", "--raw", f"/apis/ray.io/v1/namespaces/{kube.namespace}/rayclusters", "-f", "-", input=body
    )
    try:
        kube.create(ray_cluster())
        operator = start_operator()
        kube.wait_ready()
        eventually(lambda: "InvalidSpec" in kube.kubectl("get", "raycluster", "deep"))
        assert operator.running
    finally:
        kube.kubectl("delete", "raycluster", "deep")


def test_a_typo_in_a_template_is_named_and_other_groups_carry_on(kube, operator):
    kube.create(ray_cluster(groups=[group("typo", template=template(nodeSelectr={"a": "b"})), group("fine")]))
    assert 'unknown field "spec.nodeSelectr"' in kube.wait_reason("InvalidTemplate")
    eventually(lambda: len(kube.workers()) == 2)


def test_a_namesake_is_reported_and_not_used(kube, operator):
    spec = {"ports": [{"port": 80}]}
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "demo-head-svc"}, "spec": spec})
    kube.create(ray_cluster())
    assert "Service demo-head-svc" in kube.wait_reason("NameTaken")
    assert kube.pods() == {}
    assert "labels" not in kube.get("services", "demo-head-svc")["metadata"]

    kube.delete("services", "demo-head-svc")
    kube.wait_ready()


def test_ordinary_manifests_become_ready(kube, operator):
    shapes = {
        "requests": {"requests": {"cpu": "250m", "memory": "1G"}},
        "limits": {"limits": {"cpu": 1, "memory": "1Gi"}},
        "fraction": {"limits": {"cpu": "0.5"}},
        "neither": None,
    }
    groups = [
        group(name, 1, template=template(container={"resources": shape})) for name, shape in shapes.items()
    ]
    longest = "n" * 53
    kube.create(ray_cluster(groups=groups))
    kube.create(ray_cluster("no-workers", groups=[]))
    kube.create(ray_cluster(longest, groups=[group("G" * 63, 1, numOfHosts=2)]))
    for name, pods in {"demo": 5, "no-workers": 1, longest: 3}.items():
        kube.wait_ready(name)
        assert len(kube.pods(name)) == pods


def test_a_paused_cluster_is_left_alone_until_the_annotation_goes(kube, operator):
    kube.create(ray_cluster())
    kube.wait_ready()
    kube.patch("rayclusters", "demo", {"metadata": {"annotations": {"trimtab/paused": "true"}}})
    kube.scale(3)
    assert "trimtab/paused" in kube.wait_reason("Paused")
    assert len(kube.workers()) == 2

    kube.patch("rayclusters", "demo", {"metadata": {"annotations": {"trimtab/paused": None}}})
    eventually(lambda: len(kube.workers()) == 3)


def test_suspension_removes_the_pods_and_resuming_makes_a_new_head(kube, operator):
    kube.create(ray_cluster())
    kube.wait_ready()
    first_head = kube.head()

    kube.edit("suspend", True)
    eventually(lambda: kube.status()["state"] == "suspended")
    assert kube.list("pods") == []
    assert kube.condition("RayClusterProvisioned")["status"] == "False"

    kube.edit("suspend", False)
    kube.wait_ready()
    assert kube.head() != first_head
