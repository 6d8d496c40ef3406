"""A bad GPU is named and steers new pods, and nothing is deleted because of it."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.gpus import XID, avoided_by, break_gpu, gpu_cluster, reporting
from tests.unit.ray.harness import ClusterHarness, actions, condition, created, deleted, view
from trimtab.engine.reconcile.triggers import _state
from trimtab.health.gpu import HYPERPOD_LABEL, node_signal
from trimtab.model import Node
from trimtab.planning.requests import Outcome, ReadLog, Result
from trimtab.ray.cluster.pods.placement import KARPENTER_LABEL, MOST_BAD_GPU_NODES


def true(type):
    return {"type": type, "status": "True"}


@pytest.mark.parametrize(
    ("reported", "signal"),
    [
        (XID, "condition AcceleratedHardwareReady is False (NvidiaXID79Error)"),
        (XID | {"status": "True"}, ""),
        (XID | {"status": "Unknown"}, ""),
        (XID | {"reason": "DCGMError"}, ""),
        (true("GpuMemWatch"), "condition GpuMemWatch is True"),
        (true("GpuMemWatch") | {"status": "False"}, ""),
        (true("SysLogsXIDError"), "condition SysLogsXIDError is True"),
        (true("GPUMissing"), "condition GPUMissing is True"),
        (true("GpuDcgmConnectivityFailure"), ""),
        (true("DiskPressure"), ""),
    ],
)
def test_a_nodes_conditions(reported, signal):
    assert node_signal(reporting("n", reported)) == signal


@pytest.mark.parametrize(
    ("value", "is_bad"),
    [
        ("UnschedulablePendingReplacement", True),
        ("UnschedulablePendingReboot", True),
        ("Unschedulable", False),
        ("Schedulable", False),
    ],
)
def test_hyperpods_label(value, is_bad):
    assert (value in node_signal(reporting("n", None, {HYPERPOD_LABEL: value}))) is is_bad


def test_a_nodes_text_is_cleaned_and_bounded():
    signal = node_signal(reporting("n", XID | {"reason": "\x1b[31mXid\n" + "9" * 5000}))
    assert "(Xid 999" in signal and signal.isprintable() and len(signal) < 200


def test_a_heartbeat_wakes_nobody_and_a_report_does():
    def state(labels=None, **fields):
        conditions = [XID | {"status": "True"} | fields]
        body = {"metadata": {"name": "n", "labels": labels or {}}, "status": {"conditions": conditions}}
        return _state(view(body, Node))

    assert state(lastHeartbeatTime="2027-01-01T00:00:00Z", message="Checked 5 times.") == state()
    assert state(status="False") != state() != state({HYPERPOD_LABEL: "UnschedulablePendingReboot"})


@pytest.fixture
def cluster():
    return ClusterHarness(gpu_cluster()).settle()


def fail(cluster, pod, state, container="ray", phase="Running", **status):
    last = {"terminated": {"exitCode": 1}}
    statuses = [{"name": container, "state": state, "lastState": last, "restartCount": 1}]
    unready = [{"type": "Ready", "status": "False"}]
    changes = {"phase": phase, "conditions": unready, "containerStatuses": statuses} | status
    cluster.edit_pod(pod, {"status": changes})


def with_log(cluster, log=""):
    for request in cluster.plan().requests:
        if isinstance(request, ReadLog):
            cluster.results[request] = Result(Outcome.ANSWERED, cluster.now, request.parse(log))
    return cluster.plan()


CRASHING = {"waiting": {"reason": "CrashLoopBackOff"}}
CANNOT_START = {"terminated": {"exitCode": 128, "reason": "StartError"}}
EXITED = {"terminated": {"exitCode": 1}}


def test_while_all_runs_it_warns_and_does_nothing(cluster):
    names = [break_gpu(cluster, pod) for pod in cluster.workers]
    decided = cluster.plan()
    assert (condition(decided)["status"], actions(decided)) == ("True", [])
    warning = condition(decided, "GpuUnhealthy")
    assert warning["status"] == "True"
    assert all(each in warning["message"] for each in (*names, "NvidiaXID79Error", "Next step: Move"))


@pytest.mark.parametrize(
    ("resources", "warns"),
    [
        ({"limits": {"amd.com/gpu": 2}}, True),
        ({"limits": {"nvidia.com/mig-1g.5gb": "1"}}, True),
        ({"claims": [{"name": "card"}]}, True),
        ({"limits": {"nvidia.com/gpu": "0"}}, False),
        ({"limits": {"cpu": "1"}}, False),
    ],
)
def test_only_a_pod_that_uses_a_gpu_is_concerned(resources, warns):
    cluster = ClusterHarness(gpu_cluster(resources=resources)).settle()
    break_gpu(cluster, cluster.workers[0])
    fail(cluster, cluster.workers[0], CRASHING)
    decided = with_log(cluster)
    assert bool(condition(decided, "GpuUnhealthy")) is warns
    assert condition(decided)["reason"] == ("GpuUnhealthy" if warns else "CrashLoop")


@pytest.mark.parametrize(
    ("resource", "device", "health", "warns"),
    [
        ("nvidia.com/gpu", "GPU-1f", "Unhealthy", True),
        ("nvidia.com/gpu", "GPU-1f", "Unknown", False),
        ("vpc.amazonaws.com/efa", "rdmap0", "Unhealthy", False),
        ("claim:card/one", "gpu.nvidia.com/pool/gpu-0", "Unhealthy", True),
        ("claim:card/one", "dra.net/gpu-pool/eth0", "Unhealthy", False),
    ],
)
def test_the_health_of_a_pods_own_device_needs_no_right_to_read_nodes(
    cluster, resource, device, health, warns
):
    reported = [{"name": resource, "resources": [{"resourceID": device, "health": health}]}]
    cluster.pods[cluster.workers[0]]["status"]["containerStatuses"][0]["allocatedResourcesStatus"] = reported
    cluster.nodes = None
    warning = condition(cluster.plan(), "GpuUnhealthy")
    assert (warning is not None and f"device {device} is Unhealthy" in warning["message"]) is warns


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py"\nRuntimeError: CUDA error'


@pytest.mark.parametrize(
    ("state", "more", "log", "reason"),
    [
        (CRASHING, {}, "", "GpuUnhealthy"),
        (CRASHING, {}, TRACEBACK, "GpuUnhealthy"),
        (CRASHING, {}, "Some Ray subprocesses exited unexpectedly", "GpuUnhealthy"),
        (CRASHING, {}, "The current node timed out during startup", "GpuUnhealthy"),
        (CANNOT_START, {}, "", "GpuUnhealthy"),
        ({"running": {}}, {}, "", "GpuUnhealthy"),
        (EXITED, {"phase": "Failed"}, "", "GpuUnhealthy"),
        (EXITED, {"phase": "Failed", "reason": "UnexpectedAdmissionError"}, "", "GpuUnhealthy"),
        (CRASHING, {}, "ModuleNotFoundError: No module named 'torch'", "CrashLoop"),
        (CRASHING, {"container": "log-shipper"}, "", "CrashLoop"),
        ({"waiting": {"reason": "ErrImagePull"}}, {}, "", "ImagePullFailed"),
        ({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, {}, "", "OOMKilled"),
        (EXITED, {"phase": "Failed", "reason": "Evicted"}, "", "Evicted"),
        (EXITED, {"phase": "Failed", "reason": "Preempting"}, "", "PodEnded"),
        (EXITED, {"phase": "Failed", "conditions": [true("DisruptionTarget")]}, "", "PodEnded"),
    ],
)
def test_it_is_the_cause_unless_something_else_clearly_is(cluster, state, more, log, reason):
    pod = cluster.workers[0]
    name = break_gpu(cluster, pod)
    fail(cluster, pod, state, **more)
    decided = with_log(cluster, log)
    assert condition(decided)["reason"] == reason
    assert decided.status["causes"]["Ready"].get("node") == (name if reason == "GpuUnhealthy" else None)
    assert deleted(decided) == ([pod] if more.get("phase") else [])


@pytest.mark.parametrize("which", [0, 1])
def test_it_is_named_before_the_peers_that_crash_with_it(cluster, which):
    name = break_gpu(cluster, cluster.workers[which])
    for pod in cluster.workers:
        fail(cluster, pod, CRASHING)
    assert with_log(cluster).status["causes"]["Ready"].get("node") == name


def test_the_heads_own_fault_still_comes_first(cluster):
    break_gpu(cluster, cluster.workers[0])
    for pod in cluster.pods:
        fail(cluster, pod, CANNOT_START)
    assert with_log(cluster).status["causes"]["Ready"]["pod"] == cluster.head


def test_it_is_no_longer_blamed_once_the_node_takes_the_report_back(cluster):
    pod = cluster.workers[0]
    name = break_gpu(cluster, pod)
    fail(cluster, pod, CRASHING)
    cluster.cluster["status"] = with_log(cluster, TRACEBACK).status
    cluster.nodes[name] = reporting(name, None)
    decided = with_log(cluster, TRACEBACK)
    assert (condition(decided)["reason"], condition(decided, "GpuUnhealthy")) == ("CrashLoop", None)


def test_a_successor_prefers_another_node_and_is_up_to_date(cluster):
    pod = cluster.workers[0]
    name = break_gpu(cluster, pod)
    del cluster.pods[pod]
    assert [avoided_by(each) for each in created(cluster.plan())] == [[name]]
    assert condition(cluster.settle().plan(), "PodsUpToDate")["status"] == "True"


def test_only_pods_with_a_gpu_are_steered_be_they_heads_or_workers():
    head = {"template": template(container={"resources": {"limits": {"nvidia.com/gpu": "1"}}})}
    cluster = ClusterHarness(ray_cluster(head=head))
    cluster.nodes |= {"bad": reporting("bad"), "cordoned": reporting("cordoned", unschedulable=True)}
    cluster.settle()
    assert [avoided_by(cluster.pods[pod]) for pod in (cluster.head, *cluster.workers)] == [["bad"], [], []]


def test_the_list_is_bounded_and_the_predecessors_node_is_on_it(cluster):
    cluster.nodes |= {f"bad-{n}": reporting(f"bad-{n}") for n in range(100)}
    name = break_gpu(cluster, cluster.workers[0])
    cluster.terminate(cluster.workers[0])
    (avoided,) = map(avoided_by, created(cluster.plan()))
    assert name in avoided and len(avoided) == MOST_BAD_GPU_NODES


def test_where_karpenter_runs_no_pod_names_a_node(cluster):
    cluster.nodes["its"] = reporting("its", labels={KARPENTER_LABEL: "gpus"})
    del cluster.pods[cluster.workers[0]]
    assert ["affinity" in each["spec"] for each in created(cluster.plan())] == [False]
