"""Ray programs that tests run on a head."""

PODS_THAT_RUN_TASKS = """
import os, ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ray.init(log_to_driver=False)
where = ray.remote(num_cpus=0)(lambda: os.environ["RAY_CLOUD_INSTANCE_ID"])
nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
tasks = [where.options(scheduling_strategy=On(node, soft=False)).remote() for node in nodes]
print(*sorted(ray.get(tasks, timeout=90)))
"""


def pods_that_run_tasks(kube, cluster="demo"):
    """Runs a task on every live Ray node, and returns the names of the pods that ran them."""
    return set(kube.run_python(PODS_THAT_RUN_TASKS, cluster).split())
