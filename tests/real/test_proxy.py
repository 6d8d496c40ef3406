"""`--use-kubernetes-proxy`, with real Ray behind its token."""

import pytest

from tests.support.greeter import URL, Greeter
from tests.support.load import Load
from tests.support.manifests import placed, ray_cluster, ray_job
from tests.support.operator import limited_account
from tests.support.waiting import eventually, throughout

pytestmark = pytest.mark.slow

PROXY = "--use-kubernetes-proxy"


@pytest.fixture
def start(kube, start_operator):
    def start_with_rights_of(*flags):
        user = limited_account(kube.in_new_namespace(), f"--watch-namespace={kube.namespace}", *flags)
        return start_operator(PROXY, "--enable-leader-election=false", user=user)

    return start_with_rights_of


def test_a_service_and_jobs_run_once_it_has_the_right(kube, start):
    operator, greeter = start(), Greeter(kube)
    kube.create(greeter.source)
    kube.create(greeter.manifest)
    eventually(lambda: "lacks the rights to pods/proxy" in str(greeter.status()["conditions"]), 180, every=1)
    operator.stop()

    operator = start(PROXY)
    greeter.wait("Ready", "NonZeroServeEndpoints")
    Load(kube, URL).wait_for(f"Hello from {(cluster := greeter.cluster())}")
    kube.create(ray_job("good", "true", on=cluster, submissionMode="HTTPMode", jobId="with.dots"))
    kube.create(ray_job("bad", "false", on=cluster, submissionMode="HTTPMode"))
    kube.wait_job("good", jobDeploymentStatus="Complete")
    kube.wait_job("bad", jobDeploymentStatus="Failed", jobStatus="FAILED")
    assert operator.log("error") == []


def test_a_silent_kubelet_is_told_from_a_pulled_cable(sandbox, kube, start):
    start(PROXY)
    for name, node in (("doubted", "node2"), ("dead", "node3")):
        kube.create(ray_cluster(name, [], head={"template": placed(node)}))
        kube.wait_ready(name)
    doubted, dead = kube.head("doubted"), kube.head("dead")
    sandbox.stop_kubelet("node2")
    try:
        eventually(lambda: "still alive" in str(kube.status("doubted")["conditions"]), 120, every=1)
        throughout(lambda: kube.head("doubted") == doubted, 20)
    finally:
        sandbox.start_kubelet("node2")
    kube.wait_ready("doubted")
    sandbox.cut("node3")
    try:
        eventually(lambda: kube.head("dead") not in (dead, None), 150, every=1)
    finally:
        sandbox.mend("node3")
