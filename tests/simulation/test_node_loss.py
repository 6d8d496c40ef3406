"""How soon pods on a lost node are replaced, and how long they are kept, at Kubernetes' stock timings."""

import pytest

from tests.simulation import steps
from tests.simulation.ending import shortfall
from tests.simulation.model.loop import now
from tests.simulation.model.nodes import EVICT_AFTER, SILENT_AFTER
from tests.simulation.model.storage import condition
from tests.simulation.stories import ready_cluster, requests, story
from tests.simulation.world import Setup

head_or_worker = pytest.mark.parametrize("which", [0, 1], ids=["head", "worker"])


@head_or_worker
@story
async def test_a_pulled_cable_is_healed_within_90_seconds(which):
    async with ready_cluster(Setup()) as world:
        steps.cut_cable(which).take(world)
        await world.wait(SILENT_AFTER + 5)
        assert condition(world.cluster, "Ready")["reason"] == "NodeUnreachable"

        await world.wait(90 - SILENT_AFTER - 5)
        assert shortfall(world) is None


@head_or_worker
@story
async def test_a_stopped_kubelet_costs_no_pod_until_kubernetes_evicts_it(which):
    async with ready_cluster(Setup()) as world:
        before = len(world.live_pods())
        steps.stop_kubelet(which).take(world)
        await world.wait(SILENT_AFTER + EVICT_AFTER - 1)
        assert len(world.live_pods()) == before
        assert not requests(world, "DELETE", "pods")

        await world.wait(15)
        assert shortfall(world) is None


@story
async def test_mass_silence_deletes_nothing_until_the_nodes_are_known_to_be_gone():
    async with ready_cluster(Setup(workers=6)) as world:
        steps.silence_most_nodes(3).take(world)
        await world.wait(1000)
        assert not requests(world, "DELETE", "pods")
        assert condition(world.cluster, "Ready")["reason"] == "MostNodesUnreachable"

        began = now()
        for machine in world.nodes.machines.values():
            if not machine.cable:
                world.nodes.retire(machine, delete=True)
        await world.wait(10)
        assert requests(world, "DELETE", "pods")[0].sent_at < began + 1
        assert shortfall(world) is None
