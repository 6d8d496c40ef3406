"""Dead nodes, with the real node lifecycle controller and garbage collector."""

import pytest

from tests.support.audit import Audit
from tests.support.dashboard import stand_in_ray
from tests.support.kube import Kube
from tests.support.manifests import group, ray_cluster, template
from tests.support.sandboxes import running_sandbox
from tests.support.waiting import eventually, throughout

GRACE = {"trimtab/node-loss-grace": "4s"}


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    flags = ["--node-monitor-grace-period=4s", "--node-monitor-period=1s"]
    directory = tmp_path_factory.mktemp("node-loss")
    with running_sandbox(directory, simulated_nodes=5, controller_manager_flags=flags) as box:
        if box.fallback_reason:
            pytest.skip(f"NO CABLES TO CUT: {box.fallback_reason}")
        yield box


@pytest.fixture(autouse=True)
def all_nodes_back(sandbox):
    yield
    for node in sandbox.nodes:
        sandbox.mend(node)
        sandbox.start_kubelet(node)
    eventually(lambda: Kube(sandbox).kubectl("get", "nodes").count(" Ready") == len(sandbox.nodes))


def nodes_of(pods):
    return {pod["spec"]["nodeName"] for pod in pods.values()}


def five_pods(kube, **fields):
    """One on each node."""
    kube.create(ray_cluster(groups=[group(replicas=4, **fields)], annotations=GRACE))
    kube.wait_ready()
    assert len(nodes_of(kube.pods())) == 5
    return kube.pods()


def test_a_lost_worker_is_replaced_and_blocks_neither_scaling_suspension_nor_deletion(
    sandbox, kube, operator
):
    five_pods(kube)
    victim, pod = next(iter(kube.workers().items()))
    sandbox.cut(pod["spec"]["nodeName"])
    eventually(lambda: victim not in kube.workers() and len(kube.workers()) == 4)
    kube.wait_ready()
    with stand_in_ray(sandbox, kube, busy=False):
        kube.scale(3)
        kube.wait_ready()
        assert len(kube.workers()) == 3

    kube.edit("suspend", True)
    eventually(lambda: kube.status()["state"] == "suspended")

    kube.delete("rayclusters", "demo", propagationPolicy="Foreground")
    eventually(lambda: kube.get("rayclusters", "demo") is None, 60)
    assert kube.get("pods", victim)["metadata"]["deletionTimestamp"]  # It was never forced.


@pytest.mark.slow
def test_a_lost_head_is_succeeded_and_its_return_leaves_one(sandbox, kube, operator):
    before, head = five_pods(kube), kube.head()
    node = before[head]["spec"]["nodeName"]
    sandbox.cut(node)
    eventually(lambda: len(kube.pods()) == 5 and not kube.pods().keys() & before.keys())

    def published():
        slices = kube.list("endpointslices", "kubernetes.io/service-name=demo-head-svc")
        return [endpoint["targetRef"]["name"] for each in slices for endpoint in each["endpoints"] or ()]

    eventually(lambda: published() == [kube.head()])
    assert kube.get("pods", head) is not None

    sandbox.mend(node)
    eventually(lambda: len(kube.list("pods")) == 5)
    kube.wait_ready()


@pytest.mark.slow
def test_a_toleration_is_honoured_and_named(sandbox, kube, operator):
    toleration = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "tolerationSeconds": 600}
    before = five_pods(kube, template=template(tolerations=[toleration | {"effect": "NoExecute"}]))
    sandbox.cut(min(nodes_of(kube.workers())))
    assert "600 s" in kube.wait_reason("NodeUnreachableTolerated")
    throughout(lambda: kube.pods().keys() == before.keys(), 8)


@pytest.mark.slow
def test_mass_silence_deletes_nothing_and_deleted_nodes_are_replaced_at_once(sandbox, kube, operator):
    before = five_pods(kube)
    silent, audit = sorted(nodes_of(kube.workers()))[:3], Audit(sandbox)
    for node in silent:
        sandbox.cut(node)
    kube.wait_reason("MostNodesUnreachable")
    throughout(lambda: kube.pods().keys() == before.keys(), 12)
    assert audit.matching("delete", "pods") == []

    for node in silent:
        kube.delete("nodes", node)
    # Kubernetes' own pod collector waits 40 s for a deleted Node, so it cannot be what does this.
    eventually(lambda: len(kube.pods()) == 5 and not nodes_of(kube.pods()) & set(silent), 10)
    assert len(audit.matching("delete", "pods")) == 3
    kube.wait_ready()


def test_conflicts_are_routine(sandbox, kube, operator):
    kube.create(ray_cluster())
    kube.wait_ready()
    audit, turn = Audit(sandbox), 0
    while not any(call.code == 409 for call in audit.writes()):
        assert (turn := turn + 1) < 200
        for replicas in (1, 2, 3):
            kube.scale(replicas)
    kube.wait_ready()
    eventually(lambda: kube.status()["readyWorkerReplicas"] == len(kube.workers()) == 3)
    assert operator.log("warning", "error") == []
