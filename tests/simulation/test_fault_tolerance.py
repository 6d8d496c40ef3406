"""The operator's half of the fence. The model has no Redis: it shows only what each successor is told."""

from contextlib import asynccontextmanager

import pytest

from tests.simulation import steps
from tests.simulation.ending import shortfall
from tests.simulation.manifests import is_head, ray_cluster
from tests.simulation.model.storage import condition, key_of, uid_of
from tests.simulation.stories import requests, story
from tests.simulation.world import Setup, running


@asynccontextmanager
async def tolerant_cluster(**options):
    async with running(Setup()) as world:
        manifest = ray_cluster(a=1)
        manifest["spec"]["gcsFaultToleranceOptions"] = options
        world.server.create("rayclusters", manifest)
        await world.wait(30)
        assert shortfall(world) is None
        yield world


def head_of(world):
    (head,) = filter(is_head, world.live_pods())
    return head


@pytest.mark.parametrize("forced", [False, True], ids=["left", "deleted by force"])
@pytest.mark.parametrize("crash_at", range(9))
@story
async def test_a_successor_knows_its_predecessor_through_a_crash_at_any_write(crash_at, forced):
    async with tolerant_cluster(redisAddress="redis:6379") as world:
        old = head_of(world)
        steps.crash_at_write(crash_at, 5).take(world)
        steps.cut_cable(0).take(world)
        await world.wait(20)
        if forced:
            world.server.delete("pods", *key_of(old), grace=0)
        await world.wait(300)

        assert shortfall(world) is None
        assert uid_of(old) in head_of(world)["metadata"]["annotations"]["trimtab/predecessors"]
        patches = len(requests(world, "PATCH", "rayclusters"))
        await world.wait(600)
        assert len(requests(world, "PATCH", "rayclusters")) == patches


@pytest.mark.parametrize("node_deleted", [False, True])
@story
async def test_the_embedded_store_waits_for_word_that_the_node_is_off(node_deleted):
    async with tolerant_cluster(backend="rocksdb") as world:
        steps.cut_cable(0).take(world)
        await world.wait(1000)
        assert condition(world.cluster, "Ready")["reason"] == "HeadNotFenced"
        assert not any(map(is_head, world.live_pods()))

        (machine,) = (each for each in world.nodes.machines.values() if not each.cable)
        world.nodes.retire(machine, delete=node_deleted)
        await world.wait(30)
        assert shortfall(world) is None
