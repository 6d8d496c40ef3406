"""Pods that admission refuses."""

import time

import pytest

from tests.support.audit import Audit
from tests.support.manifests import group, ray_cluster, template
from tests.support.waiting import eventually


def make(kube, kind, spec, api_version="v1", name="limits"):
    return kube.create({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})


def make_quota(kube, **hard):
    make(kube, "ResourceQuota", {"hard": hard})
    eventually(lambda: kube.get("resourcequotas", "limits")["status"]["used"])


def refused(audit):
    return [call for call in audit.matching("create", "pods") if call.code == 403]


def seconds_to_first_pod(audit, since):
    return min(call.at for call in audit.matching("create", "pods") if call.code == 201) - since


@pytest.mark.claim("A quota refuses pods")
def test_a_full_quota_is_probed_gently_and_used_as_soon_as_it_rises(sandbox, kube, operator):
    make_quota(kube, pods="8")
    audit = Audit(sandbox)
    kube.create(ray_cluster(groups=[group(replicas=20)]))
    assert "exceeded quota: limits" in kube.wait_reason("QuotaExceeded")
    assert kube.condition("ReplicaFailure")["reason"] == "FailedCreateWorkerPod"
    for turn in range(90):  # 45 s of changes, none of which is a reason to try again.
        kube.patch("pods", kube.head(), {"metadata": {"labels": {"turn": str(turn)}}})
        kube.scale(20 + turn % 2)
        time.sleep(0.5)
    assert 2 <= len(refused(audit)) <= 10
    print(len(refused(audit)), "refused creates")

    # Just after a probe the next is far off, so only the quota's own event can explain a prompt one.
    probes = len(refused(audit))
    eventually(lambda: len(refused(audit)) > probes, 60)
    audit, raised_at = Audit(sandbox), time.time()
    kube.patch("resourcequotas", "limits", {"spec": {"hard": {"pods": "30"}}})
    kube.wait_ready()
    print(f"first pod {seconds_to_first_pod(audit, raised_at):.2f} s after the quota rose")
    assert seconds_to_first_pod(audit, raised_at) < 2
    assert kube.condition("ReplicaFailure") == {}


def test_quota_that_another_cluster_frees_is_taken_up(kube, operator):
    make_quota(kube, pods="3")
    kube.create(ray_cluster("first"))
    kube.wait_ready("first")
    kube.create(ray_cluster())
    kube.wait_reason("QuotaExceeded")
    assert kube.condition("ReplicaFailure")["reason"] == "FailedCreateHeadPod"

    kube.delete("rayclusters", "first")
    kube.wait_ready()


def test_a_limit_range_stops_one_group_and_the_other_carries_on(kube, operator):
    make(kube, "LimitRange", {"limits": [{"type": "Container", "max": {"memory": "4Gi"}}]})
    greedy = template(container={"resources": {"limits": {"memory": "64Gi"}}})
    kube.create(ray_cluster(groups=[group("greedy", 5, template=greedy), group("modest")]))
    assert "maximum memory usage per Container is 4Gi" in kube.wait_reason("WriteRefused")
    eventually(lambda: len(kube.workers()) == 2)

    kube.delete("limitranges", "limits")
    kube.wait_ready()


def test_an_admission_refusal_is_quoted(kube, operator):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch("namespaces", kube.namespace, {"metadata": {"labels": restricted}})
    kube.create(ray_cluster())
    assert 'violates PodSecurity "restricted:latest"' in kube.wait_reason("WriteRefused")
