"""Ray jobs that notice when a worker is taken from under them: none of their tasks is ever retried."""

import shlex

from tests.support.manifests import group, ray_cluster, template
from tests.support.waiting import eventually

_PRELUDE = """
import os, time, ray
from ray.experimental.internal_kv import _internal_kv_get as recall, _internal_kv_put as note
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ray.init(log_to_driver=False)
def pod():
    return os.environ["RAY_CLOUD_INSTANCE_ID"]
"""
HOLD_EVERY_WORKER = """
@ray.remote(max_retries=0)
def hold():
    note("held/" + pod(), "yes")
    while not recall("finish"):
        time.sleep(0.5)
    return pod()
workers = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
print(*ray.get([hold.options(scheduling_strategy=On(node, soft=False)).remote() for node in workers]))
"""
STREAM_OF_TASKS = """
@ray.remote(max_retries=0)
def step():
    note("held/" + pod(), "yes")
    time.sleep(2)
    return pod()
seen = set()
while not recall("finish"):
    seen.update(ray.get([step.remote(), step.remote()]))
print(*seen)
"""


def cluster_with_workers(replicas, ray, cpus=1, group_fields=None, **options):
    """Its head takes no tasks, and has node1 to itself. Each worker prefers a node of its own."""
    apart = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"ray.io/node-type": "worker"}},
    }
    elsewhere = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["node1"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [elsewhere]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    workers = group(
        replicas=replicas,
        rayStartParams={"num-cpus": str(cpus)},
        template=template(ray, topologySpreadConstraints=[apart], affinity=affinity),
        **(group_fields or {}),
    )
    head = {
        "rayStartParams": {"num-cpus": "0"},
        "template": template(ray, nodeSelector={"kubernetes.io/hostname": "node1"}),
    }
    return ray_cluster(groups=[workers], ray=ray, head=head, **options)


class Job:
    """A driver on the head, which runs until `finish`."""

    def __init__(self, kube, program):
        self._kube = kube
        self.run("note('finish', '')")
        script = f"python -c {shlex.quote(_PRELUDE + program)} >/tmp/job.log 2>&1; echo $? >/tmp/job.status"
        self._shell(f"rm -f /tmp/job.*; nohup bash -c {shlex.quote(script)} >/dev/null 2>&1 &")

    def run(self, program):
        """Another driver. Returns the last line that it prints."""
        return self._kube.run_python(f"{_PRELUDE}print('started')\n{program}")

    def wait_until_on(self, pods):
        self.run(f"while not all(recall('held/' + name) for name in {list(pods)}): time.sleep(0.5)")

    def finish(self):
        """Returns the pods that ran its tasks, all of which must have succeeded."""
        self.run("note('finish', 'yes')")
        status = eventually(lambda: self._shell("cat /tmp/job.status 2>/dev/null; true").strip(), 60, every=1)
        log = self._shell("cat /tmp/job.log")
        assert status == "0", log
        return set(log.strip().splitlines()[-1].split())

    def _shell(self, command):
        return self._kube.kubectl("exec", self._kube.head(), "--", "bash", "-c", command)
