"""Updates and disruption budgets against a real API server and disruption controller."""

import json

from tests.support.audit import Audit
from tests.support.dashboard import stand_in_ray
from tests.support.manifests import group, ray_cluster, template
from tests.support.waiting import eventually, throughout

NEW_IMAGE = ("workerGroupSpecs/0/template/spec/containers/0/image", "rayproject/ray:2.61.0-py311")


def evict(kube, pod):
    """Whether the API server allowed it."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{kube.namespace}/pods/{pod}/eviction"
    reply = kube.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction), check=False)
    assert "Success" in reply or "disruption budget" in reply, reply
    return "Success" in reply


def allowed(kube):
    budgets = kube.request("GET", "poddisruptionbudgets", api_version="policy/v1")["items"]
    return [(each["spec"]["minAvailable"], each["status"]["disruptionsAllowed"]) for each in budgets]


def test_a_budget_admits_as_many_evictions_as_it_says(kube, operator):
    annotations = {"trimtab/disruption-budget": "1", "trimtab/protect-head": "true"}
    kube.create(ray_cluster(groups=[group(replicas=3)], annotations=annotations))
    eventually(lambda: allowed(kube) == [(1, 0), (2, 1)])
    assert not evict(kube, kube.head())

    first, second, third = kube.workers()
    held = template(metadata={"annotations": {"sandbox.trimtab/hold": "true"}})
    kube.edit("workerGroupSpecs/0/template", held)  # So that the replacement is not ready at once.
    eventually(lambda: kube.condition("PodsUpToDate")["reason"] == "PodsOutdated")
    assert (evict(kube, first), evict(kube, second)) == (True, False)

    (successor,) = eventually(lambda: set(kube.workers()) - {second, third})
    kube.patch("pods", successor, {"metadata": {"annotations": {"sandbox.trimtab/hold": None}}})
    eventually(lambda: evict(kube, second))

    kube.scale(6)
    eventually(lambda: allowed(kube)[1][0] == 5)
    kube.patch("rayclusters", "demo", {"metadata": {"annotations": dict.fromkeys(annotations)}})
    eventually(lambda: allowed(kube) == [])


def test_a_roll_replaces_each_changed_pod_once_and_no_other(sandbox, kube, operator):
    groups = [group(replicas=2, numOfHosts=2), group("other", 1)]
    kube.create(ray_cluster(groups=groups, annotations={"trimtab/update-strategy": "Rolling"}))
    kube.wait_ready()
    spared, audit = {name for name in kube.pods() if "small" not in name}, Audit(sandbox)

    with stand_in_ray(sandbox, kube, busy=False):
        kube.edit(*NEW_IMAGE)
        eventually(lambda: len(audit.matching("create", "pods")) >= 4)
        kube.wait_ready()
        eventually(lambda: kube.condition("PodsUpToDate")["status"] == "True")
    assert [len(audit.matching(verb, "pods")) for verb in ("delete", "create", "patch")] == [4, 4, 0]
    assert spared < set(kube.pods())


def test_recreate_keeps_kuberays_pods_until_the_spec_changes(kube, operator):
    kube.create(ray_cluster(upgradeStrategy={"type": "Recreate"}))
    kube.wait_ready()
    before, head = set(kube.pods()), kube.head()

    def stamp():
        return kube.get("pods", kube.head())["metadata"]["annotations"][
            "ray.io/upgrade-strategy-recreate-hash"
        ]

    ours = stamp()
    theirs = {"ray.io/upgrade-strategy-recreate-hash": "THEIRS", "ray.io/kuberay-version": "v1.5.0"}
    kube.patch("pods", head, {"metadata": {"annotations": theirs | {"trimtab/template-hash": None}}})
    eventually(lambda: stamp() == ours)
    throughout(lambda: set(kube.pods()) == before, 1)

    kube.edit(*NEW_IMAGE)
    eventually(lambda: len(kube.pods()) == 3 and not before & set(kube.pods()))
    kube.wait_ready()
    assert stamp() != ours
