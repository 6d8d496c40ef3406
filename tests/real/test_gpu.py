"""A bad GPU, with the real scheduler and real Ray. The GPU is only a number in the Node's status."""

import json

import pytest

from tests.support import conditions
from tests.support.manifests import group, placed, ray_cluster, ray_job, template
from tests.support.waiting import eventually

ENDS_WHEN_TOLD = "until [ -s /tmp/code ]; do sleep 1; done; exit $(cat /tmp/code)"
XID = "SysLogsXIDError"


def patch_node(kube, node, status):
    kube.kubectl("patch", "node", node, "--subresource=status", "-p", json.dumps({"status": status}))


@pytest.fixture
def gpu_node(sandbox, kube):
    node = sandbox.nodes[-1]
    patch_node(kube, node, {"capacity": {"nvidia.com/gpu": "1"}})
    yield node
    gone = {"nvidia.com/gpu": None}
    cleared = [{"type": XID, "$patch": "delete"}]
    patch_node(kube, node, {"capacity": gone, "allocatable": gone, "conditions": cleared})


@pytest.mark.slow
def test_the_next_attempt_avoids_a_bad_gpu_where_it_can(kube, operator, gpu_node):
    """The head has a slight liking for the node with the GPU, and the worker fits on no other."""

    def running_attempt(failed):
        cluster = kube.wait_job(jobStatus="RUNNING", failed=failed)["rayClusterName"]
        pods = kube.pods(cluster)
        head = pods.pop(kube.head(cluster))
        return cluster, [pod["spec"]["nodeName"] for pod in (head, *pods.values())]

    def exit_with(code, cluster):
        kube.run_python(f"print(open('/tmp/code', 'w').write('{code}'))", cluster)

    head = placed(gpu_node)
    head["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"][0][
        "weight"
    ] = 10
    worker = template(container={"resources": {"limits": {"memory": "2Gi", "nvidia.com/gpu": "1"}}})
    worker["spec"]["terminationGracePeriodSeconds"] = 1
    cluster = ray_cluster(head={"template": head}, groups=[group(replicas=1, template=worker)])
    kube.create(ray_job("job", ENDS_WHEN_TOLD, cluster, submissionMode="HTTPMode", backoffLimit=1))
    first, nodes = running_attempt(failed=0)
    assert nodes == [gpu_node, gpu_node]

    patch_node(
        kube, gpu_node, {"conditions": [{"type": XID, "status": "True", "reason": f"{XID}IsNotHealthy"}]}
    )
    eventually(lambda: conditions.holds(kube.job(), "GpuUnhealthy"))
    assert conditions.holds(kube.job(), "Ready")
    assert XID in kube.trimtab("explain", "rayjob/job")

    exit_with(1, first)
    second, (of_head, of_worker) = running_attempt(failed=1)
    assert (of_head == gpu_node, of_worker == gpu_node) == (False, True)
    assert any(f"avoids node {gpu_node}" in each["message"] for each in kube.list("events"))
    exit_with(0, second)
    kube.wait_job(jobDeploymentStatus="Complete", succeeded=1)
    kube.kubectl("delete", "rayjob", "job", "--cascade=foreground", "--timeout=60s")
