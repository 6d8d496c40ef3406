"""The operator as pods under the restricted Pod Security level, installed in each of the two ways."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.simulation.rollouts.setups import definitions
from tests.support import rollouts
from tests.support.greeter import URL, Greeter
from tests.support.image import operator_image
from tests.support.kube import Kube, is_ready
from tests.support.load import Load
from tests.support.manifests import placed, ray_cluster, ray_cron_job, ray_job
from tests.support.numaflow import RESOURCES, InBackground
from tests.support.operator import LEASE, NAMESPACE, ROOT, TRIMTAB, USERNAME
from tests.support.rollouts import Rollout
from tests.support.stand_ins import serving
from tests.support.tools import run
from tests.support.waiting import eventually
from trimtab.numaflow.api.others import ISB_SERVICE
from trimtab.sandbox import Options, Sandbox

pytestmark = pytest.mark.slow


def by_helm(system):
    env = os.environ | {
        "KUBECONFIG": str(system.box.kubeconfig),
        "HELM_CACHE_HOME": str(system.box.directory),
    }
    env["KUBECACHEDIR"] = str(system.box.kubectl_cache)
    run(
        "helm",
        "install",
        "trimtab",
        ROOT / "deploy/chart",
        "-n",
        NAMESPACE,
        "--set=numaflow.enabled=true",
        env=env,
    )


def by_kubectl(system):
    system.kubectl(
        "apply",
        "-f",
        "-",
        input=subprocess.check_output([*TRIMTAB, "manifests", "--workloads=ray,numaflow"], text=True),
    )


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """TRIMTAB_IMAGE may name an OCI layout of what the Dockerfile builds."""
    built = os.environ.get("TRIMTAB_IMAGE")
    return Path(built) if built else operator_image(tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module", params=[by_helm, by_kubectl])
def sandbox(request, tmp_path_factory, image):
    with Sandbox.start(tmp_path_factory.mktemp("install"), Options(images={"trimtab": image})) as box:
        system = Kube(box, NAMESPACE)
        system.kubectl("create", "namespace", NAMESPACE)
        system.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        request.param(system)
        system.kubectl("rollout", "status", "deployment/trimtab")
        yield box


def leader(system):
    return system.get("leases", LEASE)["spec"]["holderIdentity"]


def leading_pod(system):
    eventually(lambda: [is_ready(pod) for pod in system.list("pods")] == [True, True], 90)
    return system.get("pods", eventually(lambda: leader(system)).partition("_")[0])


def idle_deployment():
    pod = {"containers": [{"name": "idle", "image": "busybox:1.0.0", "command": ["sleep", "3600"]}]}
    spec = {
        "selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "numaflow-controller"},
        "spec": spec,
    }


def may_make_a_child_of(kube, resource):
    """Admission learns of a new CRD up to 30 s late, and until then forbids its objects as owners."""
    owner = {"apiVersion": resource.api_version, "kind": resource.kind, "name": "any", "uid": "any"}
    metadata = {"name": "child", "ownerReferences": [owner | {"blockOwnerDeletion": True}]}
    as_operator = {"Impersonate-User": USERNAME}
    return kube.request(
        "POST", "configmaps", json={"metadata": metadata}, params={"dryRun": "All"}, headers=as_operator
    )


def test_every_kind_works_with_the_installed_rights(sandbox, kube):
    greeter = Greeter(kube)
    cluster = greeter.start()
    Load(kube, URL).wait_for(f"Hello from {cluster}")
    kube.create(ray_cron_job(job=ray_job(on=cluster)))
    kube.wait_job(
        eventually(lambda: kube.list("rayjobs")[0]["metadata"]["name"], 70), jobDeploymentStatus="Complete"
    )
    with serving(kube, *RESOURCES), InBackground(kube):
        eventually(lambda: may_make_a_child_of(kube, ISB_SERVICE))
        rollout = Rollout(kube, rollouts.mono_vertex("busybox:1.0.0", pods=1))
        rollout.wait_settled("mv-0")
        rollout.change(rollouts.mono_vertex("busybox:2.0.0", pods=1, schedule="0,60,1,1"))
        rollout.wait_settled("mv-1")
        Kube(sandbox, NAMESPACE).create(definitions(v1=[idle_deployment()]))
        others = (
            rollouts.controller_rollout("v1"),
            rollouts.isb_service(),
            rollouts.pipeline("busybox:1.0.0", 1),
        )
        for each in [Rollout(kube, manifest) for manifest in others]:
            each.wait_settled()
        kube.kubectl("delete", "pipelinerollout", "pl")  # While the stand-in can still remove its finalizer.
        eventually(lambda: not kube.list("pipelines"))
        logs = Kube(sandbox, NAMESPACE).kubectl(
            "logs", "--tail=-1", "--selector=app.kubernetes.io/name=trimtab"
        )
    assert '"level": "error"' not in logs
    assert [line for line in logs.splitlines() if "forbidden" in line] == []


def test_the_lease_is_handed_over_after_a_stop_and_after_a_kill(sandbox):
    system = Kube(sandbox, NAMESPACE)
    assert len({pod["spec"]["nodeName"] for pod in system.list("pods")}) == 2
    for how, limit in (("stop", 3), ("kill", 20)):
        pod, before = leading_pod(system), leader(system)
        if how == "kill":  # Off the network, it cannot give the Lease up as it goes.
            sandbox.cut(pod["spec"]["nodeName"])
        else:
            system.delete("pods", pod["metadata"]["name"])
        began = time.monotonic()
        eventually(lambda before=before: leader(system) not in ("", before), limit, every=0.05)
        print(f"after a {how}: {time.monotonic() - began:.1f} s")
        sandbox.mend(pod["spec"]["nodeName"])


def test_cutting_the_node_of_both_the_leader_and_a_head_heals(sandbox, kube):
    node = leading_pod(Kube(sandbox, NAMESPACE))["spec"]["nodeName"]
    kube.create(ray_cluster(groups=[], head={"template": placed(node)}))
    kube.wait_ready()
    first = kube.head()
    assert kube.get("pods", first)["spec"]["nodeName"] == node
    sandbox.cut(node)
    try:
        eventually(lambda: kube.head() != first, 150, every=1)
        kube.wait_ready()
    finally:
        sandbox.mend(node)
