"""Racing operators and rival heads, on a real API server."""

import json
import subprocess
import time
from contextlib import contextmanager

from tests.support.audit import Audit
from tests.support.manifests import group, ray_cluster
from tests.support.waiting import eventually


@contextmanager
def history_of_heads(kube):
    """Yields a list that, afterwards, holds the live heads at each of the API server's versions."""
    query = "labelSelector=ray.io/cluster,ray.io/node-type=head&watch=true&resourceVersion=0"
    path, recording = f"/api/v1/namespaces/{kube.namespace}/pods?{query}", kube.box.directory / "heads.json"
    command = [kube.box.program("kubectl"), f"--kubeconfig={kube.box.kubeconfig}", "get", "--raw", path]
    history, live = [], set()
    with recording.open("w") as output, subprocess.Popen(command, stdout=output) as watch:
        try:
            yield history
            time.sleep(0.5)
        finally:
            watch.terminate()
    for event in map(json.loads, recording.read_text().split("\n")[:-1]):
        metadata = event["object"]["metadata"]
        going = event["type"] == "DELETED" or "deletionTimestamp" in metadata
        live = live - {metadata["name"]} if going else live | {metadata["name"]}
        history.append(live)


def make_rival_head(kube):
    """As another operator would: the same labels and owner, and a name of its own."""
    model = kube.get("pods", kube.status()["head"]["podName"])
    metadata = {name: model["metadata"][name] for name in ("labels", "ownerReferences")}
    spec = {"containers": [{"name": "ray", "image": model["spec"]["containers"][0]["image"]}]}
    body = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"generateName": "rival-"},
        "spec": spec,
    }
    return kube.create(body)["metadata"]["name"]


def test_two_operators_without_leases_never_make_two_heads(kube, start_operator):
    operators = [start_operator("--enable-leader-election=false").wait_ready() for _ in range(2)]
    kube.create(ray_cluster(groups=[]))
    kube.wait_ready()
    names = []
    with history_of_heads(kube) as history:
        time.sleep(1)
        for turn in range(50):
            names.append(kube.head())
            kube.delete("pods", names[-1], gracePeriodSeconds=30 if turn % 2 else 0)
            eventually(lambda: kube.status()["head"]["podName"] == kube.head() != names[-1], every=0.01)
    assert max(map(len, history)) == 1
    assert len(set(names)) == 50
    assert set(names) <= set().union(*history)
    for operator in operators:
        assert operator.running
        assert operator.log("warning", "error") == []
        assert operator.logged("Created Pod")  # Both really took part.


def test_a_surplus_head_goes_and_a_persistent_rival_is_reported_but_not_fought(sandbox, kube, operator):
    kube.create(ray_cluster(groups=[group(replicas=1)]))
    kube.wait_ready()
    head, workers = kube.head(), set(kube.workers())

    make_rival_head(kube)
    eventually(lambda: kube.head() == head)

    audit, until = Audit(sandbox), time.monotonic() + 4
    while time.monotonic() < until:
        if len(kube.pods(node_type="head")) == 1:
            make_rival_head(kube)
    assert len(audit.matching("delete", "pods")) <= 3
    assert kube.condition("Contested")["reason"] == "RivalOperator"

    kube.scale(2)
    eventually(lambda: len(kube.workers()) == 2)
    eventually(lambda: kube.head() == head)
    assert workers < set(kube.workers())
