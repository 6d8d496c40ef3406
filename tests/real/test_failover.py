"""Keepalives and fast failover, with real Ray. The benchmark `healing` has the times."""

import pytest

from tests.support.kube import is_ready
from tests.support.manifests import group, placed, ray_cluster
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

# Ray's servers hang up at the third ping that comes too soon, which would be after about 60 s.
A_LONG_TASK_ON_EVERY_NODE = """
import os, time, ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ray.init(log_to_driver=False)
work = ray.remote(num_cpus=0, max_retries=0)(lambda: time.sleep(90) or os.environ["RAY_CLOUD_INSTANCE_ID"])
nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
print(*ray.get([work.options(scheduling_strategy=On(node, soft=False)).remote() for node in nodes]))
"""

DEATHS = """
import ray
ray.init(log_to_driver=False)
print(*(node["DeathReasonMessage"] for node in ray.nodes() if not node["Alive"]), sep="\\n")
"""


def test_a_worker_without_our_keepalives_works_beside_ours(kube, operator):
    """As after a handback to KubeRay, or a downgrade."""
    kube.create(ray_cluster(groups=[group(replicas=1)]))
    kube.wait_ready()
    (model,) = kube.workers().values()
    spec, ray = model["spec"], model["spec"]["containers"][0]
    ray["env"] = [each for each in ray["env"] if "keepalive" not in each["name"]]
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "stock"}, "spec": spec})
    eventually(lambda: is_ready(kube.get("pods", "stock")), 120)
    assert set(kube.run_python(A_LONG_TASK_ON_EVERY_NODE).split()) == {*kube.pods(), "stock"}


@pytest.mark.parametrize("ray", ["2.46.0", "2.61.0"])
def test_ray_is_told_and_the_successor_keeps_off_the_node_before_kubernetes_notices(
    sandbox, kube, operator, ray
):
    def on(node):
        template = placed(node)
        template["spec"]["containers"][0]["image"] = f"rayproject/ray:{ray}"
        return template

    def is_ready_node():
        conditions = kube.get("nodes", "node3")["status"]["conditions"]
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    eventually(is_ready_node, 60)
    groups, fast = [group(replicas=1, template=on("node3"))], {"trimtab/failover": "fast"}
    kube.create(ray_cluster(groups=groups, ray=ray, head={"template": on("node1")}, annotations=fast))
    kube.wait_ready()
    ((victim, pod),) = kube.workers().items()
    assert pod["spec"]["nodeName"] == "node3"
    assert kube.condition("FastFailover")["status"] == "True"

    sandbox.cut("node3")
    try:
        where = eventually(
            lambda: next(pod["spec"]["nodeName"] for name, pod in kube.workers().items() if name != victim),
            60,
        )
        assert is_ready_node()
        assert where != "node3"
        assert f"Trimtab lost contact with pod {victim}" in kube.run_python(DEATHS)
        kube.wait_ready()
    finally:
        sandbox.mend("node3")
