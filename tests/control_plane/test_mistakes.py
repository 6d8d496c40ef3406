"""Mistakes in a cluster's manifest, against a real API server."""

from tests.support.manifests import group, ray_cluster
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
