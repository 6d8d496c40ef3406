"""Numaflow rollouts in the middle of a change."""

from tests.release.scenario import Scenario
from tests.release.worlds import until
from tests.simulation.model.storage import annotations_of
from tests.simulation.rollouts.setups import with_controller, with_mono_vertex, with_pipeline
from tests.simulation.rollouts.world import World
from tests.support.rollouts import controller_rollout, hpa, isb_service, mono_vertex, pipeline

QUICK = {"schedule": "0,60,20,2"}
RIDERS = {"riders": [{"definition": hpa()}]}


def phase_of(world, name):
    return world.get("pipelines", name)["status"]["phase"]


def assert_deployed(world, *names):
    for name in names:
        assert (world.status(name)["phase"], world.condition(name, "Ready")["status"]) == ("Deployed", "True")


async def begin_trial(world):
    await with_mono_vertex(world, **RIDERS)
    world.change(mono_vertex("sink:2.0.0", **RIDERS))
    await world.wait(40)
    assert world.states("monovertices") == {"mv-0": "promoted", "mv-1": "trial"}


async def promote(world):
    await world.wait(50)  # Too short for a trial that starts again.
    assert (world.states("monovertices"), world.pods("mv-1")) == ({"mv-1": "promoted"}, 4)
    assert list(world.states("horizontalpodautoscalers")) == ["hpa-mv-1"]
    assert_deployed(world, "mv")


async def fail_trial(world):
    await with_mono_vertex(world)
    world.change(mono_vertex("sink:stable"))
    await world.wait(40)


async def keep_failure_until_reverted(world):
    await world.wait(60)
    assert (world.pods("mv-0"), world.pods("mv-1")) == (4, 0)
    assert "Handshake request not received" in world.status("mv")["message"]
    assert world.condition("mv", "UpToDate")["reason"] == "SdkMismatch"
    world.change(mono_vertex())
    await world.wait(20)
    assert world.states("monovertices") == {"mv-0": "promoted"}


async def begin_pause(world):
    await with_pipeline(world, "pause-and-drain")
    world.change(pipeline("sink:2.0.0"))
    await world.wait(6)
    assert phase_of(world, "pl-0") == "Pausing"


async def update_and_resume(world):
    await world.wait(40)
    assert "sink:2.0.0" in str(world.get("pipelines", "pl-0")["spec"])
    assert (phase_of(world, "pl-0"), world.pods("pl-0")) == ("Running", 4)
    assert_deployed(world, "pl")


async def fail_to_drain(world):
    await with_pipeline(world, "pause-and-drain", image="stuck:1.0.0")
    world.change(pipeline("sink:2.0.0"))
    await until(world, lambda: "trimtab/drain-respite" in annotations_of(world.get("pipelines", "pl-0")))
    await world.wait(10)


async def run_until_next_try(world):
    await world.wait(20)
    assert (phase_of(world, "pl-0"), world.pods("pl-0")) == ("Running", 4)
    assert world.condition("pl", "UpToDate")["reason"] == "DrainIncomplete"


async def begin_forced_drain(world):
    await with_pipeline(world, image="stuck:1.0.0")
    world.change(pipeline("sink:2.0.0", **QUICK))
    await until(world, lambda: "sink:2.0.0" in str(world.get("pipelines", "pl-0")["spec"]))
    await world.wait(2)


async def recycle(world):
    await world.wait(60)
    assert world.states("pipelines") == {"pl-1": "promoted"}
    assert "ForceDrain" in world.events()


async def begin_isb_trial(world):
    await with_pipeline(world, **QUICK)
    world.change(isb_service("2.11.0"))
    await world.wait(20)
    assert world.states("interstepbufferservices")["default-1"] == "trial"


async def promote_isb(world):
    await world.wait(180)
    assert world.states("interstepbufferservices") == {"default-1": "promoted"}
    assert world.states("pipelines") == {"pl-1": "promoted"}
    assert_deployed(world, "default", "pl")


async def begin_controller_update(world):
    await with_controller(world)
    await with_pipeline(world, "pause-and-drain")
    world.change(controller_rollout("v2"))
    await world.wait(6)
    assert phase_of(world, "pl-0") == "Pausing"


async def update_controller(world):
    await world.wait(40)
    assert "numaflow:v2" in str(world.get("deployments", "numaflow-controller")["spec"])
    assert (bool(world.get("configmaps", "only-in-v1")), phase_of(world, "pl-0")) == (False, "Running")
    assert_deployed(world, "numaflow-controller", "pl")


SCENARIOS = {
    "monovertex-trial": Scenario(World, None, begin_trial, promote),
    "monovertex-failed-trial": Scenario(World, None, fail_trial, keep_failure_until_reverted),
    "pipeline-pause-and-drain": Scenario(World, None, begin_pause, update_and_resume),
    "pipeline-that-cannot-drain": Scenario(World, None, fail_to_drain, run_until_next_try),
    "pipeline-forced-drain": Scenario(World, None, begin_forced_drain, recycle),
    "isb-service-trial": Scenario(World, None, begin_isb_trial, promote_isb),
    "controller-update": Scenario(World, None, begin_controller_update, update_controller),
}
