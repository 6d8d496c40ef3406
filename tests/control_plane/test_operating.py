"""What an administrator meets around an install: a dry run, the way back, old versions and few rights."""

import signal

from tests.support.kube import Kube
from tests.support.manifests import group, ray_cluster
from tests.support.operator import LEASE, NAMESPACE, Operator, limited_account
from tests.support.waiting import eventually


def test_a_dry_run_lists_and_warns_and_writes_nothing(sandbox, kube):
    kube.create(ray_cluster() | {"apiVersion": "ray.io/v1alpha1"})
    kube.kubectl("annotate", "crd", "rayjobs.ray.io", "meta.helm.sh/release-name=kuberay")
    try:
        said = kube.trimtab("run", "--dry-run", namespace_flag="--watch-namespace")
    finally:
        kube.kubectl("annotate", "crd", "rayjobs.ray.io", "meta.helm.sh/release-name-")
    assert "rayjobs.ray.io belongs to Helm release kuberay. Removing that would delete the CRD" in said
    assert f"RayCluster {kube.namespace}/demo\n  would create" in said
    assert "differs: Its Ray needs a token" in said
    assert (kube.list("pods"), kube.status(), Kube(sandbox, NAMESPACE).get("leases", LEASE)) == ([], {}, None)


def test_handback_waits_for_what_blocks_it_and_then_takes_our_marks_away(kube, operator):
    kube.create(ray_cluster(annotations={"trimtab/disruption-budget": "1"}))
    kube.wait_ready()
    said = kube.trimtab("handback", check=False)
    assert "Scale it to 0 first" in said
    assert "KubeRay would give new pods no token" in said
    kube.edit("authOptions", {"mode": "token"})
    kube.wait_ready()
    assert kube.list("poddisruptionbudgets")
    operator.process.send_signal(signal.SIGSTOP)
    Kube(kube.box, NAMESPACE).delete("leases", LEASE)
    try:
        pods = kube.pods()
        assert "Nothing blocks the way back" in kube.trimtab("handback")
        assert (kube.condition(), kube.list("poddisruptionbudgets"), kube.pods()) == ({}, [], pods)
        assert kube.condition("RayClusterProvisioned")
        assert "trimtab/hash" not in kube.get("services", "demo-head-svc")["metadata"]["annotations"]
    finally:
        operator.process.send_signal(signal.SIGCONT)


def test_with_rights_in_one_namespace_alone_it_heals_counts_and_says_what_it_cannot(sandbox, kube):
    home = kube.in_new_namespace()
    watch = f"--watch-namespace={kube.namespace}"
    user = limited_account(home, watch, "--no-cluster-reads")
    with Operator(
        sandbox, watch, f"--leader-election-namespace={home.namespace}", "--enable-metrics", user=user
    ) as operator:
        kube.create(ray_cluster(groups=[group(replicas=1)]))
        kube.wait_ready()
        (worker,) = kube.workers()
        kube.patch(
            "pods", f"{worker}/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
        )
        eventually(lambda: kube.condition()["status"] == "False")
        kube.delete("pods", worker)
        kube.wait_ready()
        metrics = operator.fetch("/metrics")[1]
        assert 'trimtab_repairs_total{cause="PodsStarting",kind="RayCluster"} 1.0' in metrics
        assert 'kuberay_cluster_condition_provisioned{condition="true",name="demo"' in metrics
        assert operator.logged("Nodes may not be read")
