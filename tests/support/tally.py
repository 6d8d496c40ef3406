"""Counts the runs of entrypoints in a Redis of its own, which no loss of a head can touch."""

import shlex

from tests.support.waiting import eventually


class Tally:
    def __init__(self, kube, node="node1"):
        self._kube = kube
        metadata = {"name": "tally", "labels": {"app": "tally"}}
        spec = {"nodeName": node, "containers": [{"name": "redis", "image": "redis:7.4"}]}
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        spec = {"selector": metadata["labels"], "ports": [{"port": 6379}]}
        kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
        kube.kubectl("wait", "--for=condition=Ready", "pod/tally", "--timeout=90s")

    def entrypoint(self, job):
        """Notes its cluster, prints a line, and then waits for `release`."""
        script = (
            f"exec 3<>/dev/tcp/tally/6379; echo RPUSH runs/{job} $RAY_CLUSTER_NAME >&3; read <&3; echo begun;"
            f"echo BLPOP go/{job} 0 >&3; read <&3; echo released"
        )
        return f"bash -ec {shlex.quote(script)}"

    def runs(self, job):
        """The cluster of each."""
        return self._redis("LRANGE", f"runs/{job}", "0", "-1").split()

    def wait_for_runs(self, job, count, seconds=240):
        return eventually(lambda: len(runs := self.runs(job)) >= count and runs, seconds, every=2)

    def release(self, job):
        self._redis("RPUSH", f"go/{job}", *"12345")  # A run that was cut off may swallow one.

    def _redis(self, *words):
        return self._kube.kubectl("exec", "tally", "--", "redis-cli", *words)
