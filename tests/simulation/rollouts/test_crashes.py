"""Each strategy is run once for every write in it, with the operator dying as that write lands."""

import pytest

from tests.simulation.rollouts.referee import NO_LOSS
from tests.simulation.rollouts.setups import with_controller, with_mono_vertex, with_pipeline
from tests.simulation.rollouts.world import play
from tests.support.rollouts import controller_rollout, hpa, isb_service, mono_vertex, pipeline

QUICK = {"schedule": "0,60,6,1"}
RIDERS = {"riders": [{"definition": hpa()}]}


async def apply(world, *manifests):
    world.arm()
    for manifest in manifests:
        world.change(manifest)
        await world.rest()


async def direct(world):
    await with_mono_vertex(world)
    await apply(world, mono_vertex(pods=6, **RIDERS))
    assert world.pods("mv-0") == 6


async def promotion(world):
    await with_mono_vertex(world, **RIDERS)
    await apply(world, mono_vertex("sink:2.0.0", **QUICK, **RIDERS))
    assert (world.states("monovertices"), world.pods("mv-1")) == ({"mv-1": "promoted"}, 4)
    assert list(world.states("horizontalpodautoscalers")) == ["hpa-mv-1"]


async def failure_and_way_back(world):
    await with_mono_vertex(world)
    await apply(world, mono_vertex("sink:stable"))
    assert (world.pods("mv-0"), world.pods("mv-1")) == (4, 0)
    assert "Handshake request not received" in world.status("mv")["message"]
    await apply(world, mono_vertex())
    assert world.states("monovertices") == {"mv-0": "promoted"}


async def recycling(world):
    await with_pipeline(world)
    await apply(world, pipeline("crash:2.0.0"), pipeline("sink:3.0.0", **QUICK))
    assert (world.states("pipelines"), world.pods("pl-2")) == ({"pl-2": "promoted"}, 4)


async def pause_and_drain(world):
    await with_pipeline(world, "pause-and-drain")
    await apply(world, pipeline("sink:2.0.0"))
    assert "sink:2.0.0" in str(world.get("pipelines", "pl-0")["spec"])
    assert world.pods("pl-0") == 4


async def isb_trial(world):
    await with_pipeline(world, **QUICK)
    await apply(world, isb_service("2.11.0"))
    assert world.states("interstepbufferservices") == {"default-1": "promoted"}
    assert world.states("pipelines") == {"pl-1": "promoted"}


async def isb_paused_and_updated(world):
    await with_pipeline(world, "pause-and-drain")
    await apply(world, isb_service("2.11.0"))
    assert world.get("interstepbufferservices", "default-0")["spec"]["jetstream"]["version"] == "2.11.0"
    assert world.pods("pl-0") == 4


async def isb_paused_and_recreated(world):
    await with_pipeline(world, "pause-and-drain")
    await apply(world, isb_service(replicas=5))
    assert world.states("interstepbufferservices") == {"default-1": "promoted"}
    assert (world.states("pipelines"), world.pods("pl-1")) == ({"pl-1": "promoted"}, 4)


async def isb_recreated(world):
    await with_pipeline(world, "no-strategy")
    world.referee.waived.add(NO_LOSS)
    await apply(world, isb_service(replicas=5))
    assert world.states("interstepbufferservices") == {"default-1": "promoted"}
    assert (world.states("pipelines"), world.pods("pl-1")) == ({"pl-1": "promoted"}, 4)


async def controller_paused_and_updated(world):
    await with_controller(world)
    await with_pipeline(world, "pause-and-drain")
    await apply(world, controller_rollout("v2"))
    assert world.get("configmaps", "only-in-v2")
    assert not world.get("configmaps", "only-in-v1")
    assert world.pods("pl-0") == 4


STORIES = [
    direct,
    promotion,
    failure_and_way_back,
    recycling,
    pause_and_drain,
    isb_trial,
    isb_paused_and_updated,
    isb_paused_and_recreated,
    isb_recreated,
    controller_paused_and_updated,
]


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("story", STORIES)
def test_a_crash_changes_no_outcome(story, stride):
    async def to_the_end(world):
        await story(world)
        rollouts = [
            each for plural in world.storage.objects if "rollouts" in plural for each in world.list(plural)
        ]
        assert {each["status"]["phase"] for each in rollouts} == {"Deployed"}

    writes = play(to_the_end).writes
    assert writes > 2
    for number in range(1, writes + 1, stride):
        assert len(play(to_the_end, crash_at=number).everyone) == 2
