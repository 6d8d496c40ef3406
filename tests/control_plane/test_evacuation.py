"""A cordon of a whole pool, against a real API server and disruption controller. Ray is a stand-in."""

import json
from urllib.parse import urlencode

import pytest

from tests.control_plane.test_updates import evict
from tests.support.audit import Audit
from tests.support.dashboard import stand_in_ray
from tests.support.kube import is_ready
from tests.support.manifests import group, ray_cluster
from tests.support.waiting import eventually, throughout

SIZE, WORKERS = 20, "ray.io/cluster=demo,ray.io/node-type=worker"


@pytest.fixture
def nodes(kube):
    """The pool's nodes, and one that is kept cordoned as a spare."""
    *pool, spare = (node["metadata"]["name"] for node in kube.list("nodes"))
    kube.kubectl("cordon", spare)
    yield pool, spare
    kube.kubectl("uncordon", *pool, spare)


def is_draining(pod):
    return "trimtab/drain" in pod["metadata"]["annotations"]


def every_state_since(kube, listing):
    """The workers after each change that the API server has made to them since that listing."""
    version = listing["metadata"]["resourceVersion"]
    query = urlencode({"watch": 1, "resourceVersion": version, "labelSelector": WORKERS, "timeoutSeconds": 1})
    events = kube.kubectl("get", "--raw", f"/api/v1/namespaces/{kube.namespace}/pods?{query}")
    pods = {pod["metadata"]["name"]: pod for pod in listing["items"]}
    for event in map(json.loads, events.splitlines()):
        pod = event["object"]
        pods[pod["metadata"]["name"]] = pod
        if event["type"] == "DELETED" or "deletionTimestamp" in pod["metadata"]:
            del pods[pod["metadata"]["name"]]
        yield list(pods.values())


def test_without_consent_a_cordon_of_every_node_writes_only_status(sandbox, kube, nodes, operator):
    pool, _ = nodes
    kube.create(ray_cluster(groups=[group(replicas=SIZE)]))
    kube.wait_ready()
    with stand_in_ray(sandbox, kube, busy=True):
        audit = Audit(sandbox)
        kube.kubectl("cordon", *pool)
        eventually(lambda: kube.condition("NodeMaintenance")["reason"] == "DrainNotEnabled")
        throughout(lambda: kube.condition()["status"] == "True", 2)
        kube.kubectl("uncordon", *pool)
        eventually(lambda: not kube.condition("NodeMaintenance"))
    assert {call.resource for call in audit.writes()} - {"events"} == {"rayclusters/status"}


def test_with_consent_20_workers_move_and_never_more_than_allowed_are_away(
    sandbox, kube, nodes, start_operator
):
    (pool, spare), limit = nodes, 5
    first = start_operator("--enable-leader-election=false")
    annotations = {"trimtab/disruption-budget": "0", "trimtab/update-max-unavailable": str(limit)}
    kube.create(ray_cluster(groups=[group(replicas=SIZE)], annotations=annotations))
    kube.wait_ready()
    old, before = set(kube.workers()), kube.request("GET", "pods", params={"labelSelector": WORKERS})

    with stand_in_ray(sandbox, kube, busy=True) as list_only:
        kube.kubectl("cordon", *pool)
        eventually(lambda: kube.condition("NodeMaintenance")["reason"] == "NoSuccessor")
        eventually(lambda: len(kube.workers()) == SIZE + limit)
        throughout(lambda: not any(map(is_draining, kube.workers().values())), 1)
        assert (kube.condition()["status"], kube.status()["readyWorkerReplicas"]) == ("True", SIZE)

        kube.kubectl("uncordon", spare)
        eventually(lambda: sum(map(is_draining, kube.workers().values())) == limit)
        assert not evict(kube, next(name for name, pod in kube.workers().items() if is_draining(pod)))
        first.kill()
        start_operator("--enable-leader-election=false")

        def all_have_moved():
            workers = kube.workers()
            list_only(pod for pod in workers.values() if not is_draining(pod))
            return not old & set(workers)

        eventually(all_have_moved, 90)
        kube.wait_ready()
        eventually(lambda: not kube.condition("NodeMaintenance"))

    states = list(every_state_since(kube, before))
    assert min(sum(is_ready(pod) and not is_draining(pod) for pod in pods) for pods in states) == SIZE
    assert max(sum(map(is_draining, pods)) for pods in states) == limit
    assert max(map(len, states)) == SIZE + limit
    assert [pod["spec"]["nodeName"] for pod in states[-1]] == [spare] * SIZE
