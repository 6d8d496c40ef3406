"""Mistakes in a cluster's manifest, against a real API server."""

import pytest

from tests.support.audit import Audit
from tests.support.manifests import group, ray_cluster, template
from tests.support.waiting import eventually


def test_a_cluster_with_a_bad_annotation_and_an_invalid_spec_is_healed(kube, start_operator):
    operator = start_operator()
    kube.create(ray_cluster(annotations={"trimtab/drain-timeout": "5min"}))
    kube.wait_ready()
    assert "trimtab/drain-timeout: '5min'" in kube.condition("InvalidAnnotation")["message"]
    assert "'5min' is not a duration" in kube.trimtab("explain", "raycluster/demo")
    assert "trimtab/last-valid-spec" not in kube.get("rayclusters", "demo")["metadata"]["annotations"]

    operator.stop()
    head = kube.head()
    kube.edit("workerGroupSpecs", [group(template={"spec": {"containers": []}})])
    kube.delete("pods", head)
    start_operator()
    assert "The last valid spec is in use" in kube.wait_reason("InvalidSpec")
    eventually(lambda: kube.condition("LastValidSpecReady")["status"] == "True")
    assert (kube.head() != head, len(kube.workers())) == (True, 2)

    kube.edit("workerGroupSpecs", [group()])
    kube.patch("rayclusters", "demo", {"metadata": {"annotations": {"trimtab/drain-timeout": "5m"}}})
    kube.wait_ready()
    eventually(lambda: not kube.condition("InvalidAnnotation"))
    reasons = sorted(each["reason"] for each in kube.list("events") if each["reason"].startswith("Invalid"))
    assert reasons == ["InvalidAnnotation", "InvalidRayClusterSpec"]


REFUSED = {
    'unknown field "spec.containers[0].resouces"': {"resouces": {"limits": {"cpu": "1"}}},
    "must be less than or equal to memory limit": {
        "resources": {"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}
    },
    'volumeMounts[0].name: Not found: "data"': {"volumeMounts": [{"name": "data", "mountPath": "/data"}]},
    "spec.containers[0].image: Required value": {"image": ""},
}


def edit_templates(kube, container):
    edited = {"template": template(container=container)}
    kube.patch(
        "rayclusters", "demo", {"spec": {"headGroupSpec": edited, "workerGroupSpecs": [group(**edited)]}}
    )


def test_a_template_that_the_api_server_refuses_removes_nothing_and_stops_no_healing(
    sandbox, kube, start_operator
):
    operator, audit = start_operator(), Audit(sandbox)
    kube.create(ray_cluster(upgradeStrategy={"type": "Recreate"}))
    kube.wait_ready()
    assert audit.matching("dry-run", "pods") == []
    before = set(kube.pods())
    for complaint, container in REFUSED.items():
        edit_templates(kube, container)
        eventually(lambda complaint=complaint: complaint in kube.condition("Ready")["message"])
        assert "The last valid spec is in use" in kube.wait_reason("InvalidSpec")
    assert (set(kube.pods()), audit.matching("delete", "pods")) == (before, [])
    assert len(audit.matching("dry-run", "pods")) == 2 * len(REFUSED)
    assert len(audit.matching("create", "pods")) == 3
    assert "image: Required value" in kube.trimtab("explain", "raycluster/demo", check=False)

    operator.stop()
    for name in before:
        kube.delete("pods", name)
    start_operator()
    eventually(lambda: len(set(kube.pods()) - before) == 3)
    eventually(lambda: kube.condition("LastValidSpecReady")["status"] == "True")

    healed = set(kube.pods())
    edit_templates(kube, {"env": [{"name": "CORRECTED", "value": "yes"}]})
    eventually(lambda: len(set(kube.pods()) - healed) == 3)
    kube.wait_ready()


@pytest.mark.parametrize("obstacle", ["quota", "pod security"])
def test_admission_makes_no_spec_invalid(kube, operator, obstacle):
    kube.create(ray_cluster())
    kube.wait_ready()
    if obstacle == "quota":
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}}
        kube.create(quota | {"spec": {"hard": {"pods": "3"}}})
        eventually(lambda: kube.get("resourcequotas", "full")["status"]["used"] == {"pods": "3"})
    else:
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        kube.patch("namespaces", kube.namespace, {"metadata": {"labels": restricted}})
    edit_templates(kube, {"env": [{"name": "EDITED", "value": "yes"}]})
    reason = "PodsOutdated" if obstacle == "quota" else "UpdateHalted"
    eventually(lambda: kube.condition("PodsUpToDate")["reason"] == reason)
    assert kube.condition("Ready")["status"] == "True"
