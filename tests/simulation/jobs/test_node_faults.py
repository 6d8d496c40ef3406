"""Stories in which a node ends an attempt. It is sound again by the next, so only the record avoids it."""

import pytest

from tests.simulation.jobs import manifests, safeguards
from tests.simulation.jobs.ending import jobs_end
from tests.simulation.jobs.manifests import HTTP, JobSetup, cluster_name_of, phase_of, status_of
from tests.simulation.jobs.steps import wait_for
from tests.simulation.jobs.world import JobWorld
from tests.simulation.manifests import CLUSTER, is_head
from tests.simulation.model import loop
from tests.simulation.model.nodes import node_of
from tests.simulation.model.storage import labels_of, uid_of
from tests.simulation.steps import crash_at_write, mend_nodes, wait
from tests.simulation.world import running
from tests.unit.ray.gpus import avoided_by


def pods_of(world, cluster):
    pods = (each.pod for each in world.kubelets.containers.values())
    return [pod for pod in pods if labels_of(pod).get(CLUSTER) == cluster]


async def lost_for_a_while(world, worker):
    world.nodes.set(world.nodes.machines[node_of(worker)], cable=False)
    await world.go_through([wait(150), mend_nodes()])


async def bad_gpu_for_a_while(world, worker):
    world.nodes.set_condition(node_of(worker), "SysLogsXIDError", "True")
    await world.wait(20)
    assert world.storage.get("pods", "default", worker["metadata"]["name"]) == worker
    world.kubelets.crash(world.kubelets.containers[uid_of(worker)])
    await world.wait(130)
    world.nodes.set_condition(node_of(worker), "SysLogsXIDError", "False")


async def two_attempts(fault, pruned=False, crash_after=None):
    """The first run fails 200 s in, long after the fault. Returns the faulty node and the next pods."""
    setup = JobSetup(seed=1, mode=HTTP, workers=2, entrypoint="work 200 1", retries=1, pruned=pruned)
    async with running(setup, JobWorld) as world:
        job = manifests.ray_job(setup)
        (group,) = job["spec"]["rayClusterSpec"]["workerGroupSpecs"]
        ray = group["template"]["spec"]["containers"][0] | {"resources": {"limits": {"nvidia.com/gpu": "1"}}}
        group["template"] = {"spec": {"containers": [ray]}}
        world.server.create("rayjobs", job)
        await world.go_through([wait_for("Ray's word")])
        pods = pods_of(world, cluster_name_of(world.job))
        (heads_node,) = (node_of(pod) for pod in pods if is_head(pod))
        worker = next(pod for pod in pods if node_of(pod) != heads_node)
        await fault(world, world.storage.get("pods", "default", worker["metadata"]["name"]))
        await world.wait(30)
        if crash_after is not None:
            await world.go_through([crash_at_write(crash_after, 5)])
        await world.wait(100)
        assert (phase_of(world.job), status_of(world.job)["failed"]) == ("Running", 1)
        later = pods_of(world, cluster_name_of(world.job))
        await jobs_end(world)
    return node_of(worker), later


def avoid(node, pods):
    return [(avoided_by(pod), node_of(pod) == node) for pod in pods] == [([node], False)] * 3


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("fault", [lost_for_a_while, bad_gpu_for_a_while])
def test_the_next_attempt_avoids_the_node_that_cost_it_a_worker(fault, pruned):
    assert avoid(*loop.run(two_attempts(fault, pruned)))


@pytest.mark.parametrize("writes", range(6))
def test_a_crash_between_the_attempts_changes_nothing(writes):
    assert avoid(*loop.run(two_attempts(lost_for_a_while, crash_after=writes)))


@pytest.mark.parametrize("take_out", [safeguards.recording_faulty_nodes, safeguards.steering_pods_away])
def test_without_a_safeguard_the_next_attempt_ignores_the_bad_gpu(take_out, monkeypatch):
    take_out(monkeypatch.setattr)
    _, pods = loop.run(two_attempts(bad_gpu_for_a_while))
    assert list(map(avoided_by, pods)) == [[]] * 3
