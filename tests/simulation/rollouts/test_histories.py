"""Random edits and faults. Whatever came before, a good spec ends up in service, whole and alone."""

import random

import pytest

from tests.simulation.model.loop import later
from tests.simulation.rollouts.setups import with_mono_vertex, with_pipeline
from tests.simulation.rollouts.stories import story
from tests.support.rollouts import isb_service, mono_vertex, pipeline

QUICK = "0,40,6,1"
GOOD, BAD = ("sink:1.0.0", "sink:2.0.0", "sink:3.0.0"), ("crash:2.0.0", "slow:2.0.0")
WATCHED = ("pods", "monovertices", "pipelines", "vertices", "interstepbufferservices", "isbservicerollouts")
SEEDS = [
    *range(2),
    *(pytest.param(seed, marks=pytest.mark.claim) for seed in range(2, 72)),
    *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(72, 150)),
]


class History:
    def __init__(self, world, seed, make, images):
        self.world, self.random, self.make, self.images = world, random.Random(seed), make, images
        self.specs = [{"image": GOOD[0], "pods": 2}]
        self.steps = [self.edit, self.edit, self.revert, self.pause, self.scale, self.kill, self.hold_watch]
        if make is pipeline:
            self.steps.append(self.change_isb)

    async def unfold(self):
        for _ in range(8):
            self.random.choice(self.steps)()
            await self.world.wait(self.random.choice((0.01, 1, 3, 8, 15, 40)))
        self.apply({"image": self.random.choice(GOOD), "pods": 3})
        await self.world.rest()
        return self.specs[-1]["image"]

    def apply(self, spec):
        self.world.note(f"the user asks for {spec}")
        self.specs.append(spec)
        self.world.change(self.make(schedule=QUICK, **spec))

    def edit(self):
        self.apply({"image": self.random.choice(self.images), "pods": self.specs[-1]["pods"]})

    def revert(self):
        self.apply(self.random.choice(self.specs))

    def scale(self):
        self.apply(self.specs[-1] | {"pods": self.random.randint(1, 4)})

    def pause(self):
        """With a good image, since a paused spec is promoted unjudged."""
        paused = {"lifecycle": {"desiredPhase": "Paused"}}
        self.apply(self.specs[-1] | {"image": self.random.choice(GOOD), "spec": paused})

    def change_isb(self):
        version, replicas = self.random.choice(("2.10.3", "2.11.0")), self.random.choice((3, 3, 5))
        self.world.note(f"the user asks for ISB {version} with {replicas} replicas")
        self.world.change(isb_service(version, replicas))

    def kill(self):
        if not (process := self.world.everyone[-1]).told_to_end:
            self.world.note("the operator is killed")
            process.kill()
            later(self.random.choice((1, 5, 20)), self.world.start_operators)

    def hold_watch(self):
        plural, seconds = self.random.choice(WATCHED), self.random.choice((3, 10, 25))
        self.world.note(f"the watch of {plural} is held for {seconds} s")
        self.world.everyone[-1].connection.hold_watch(plural, seconds)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("setup", ["mono-vertex", "progressive", "pause-and-drain"])
@story
async def test_any_history_ends_well(world, setup, seed):
    if setup == "mono-vertex":
        await with_mono_vertex(world, pods=2, schedule=QUICK)
        history, name, plural, pods = History(world, seed, mono_vertex, GOOD + BAD), "mv", "monovertices", 3
    else:
        await with_pipeline(world, setup, schedule=QUICK)
        images = GOOD + BAD if setup == "progressive" else GOOD  # Only a trial keeps a bad image out.
        history, name, plural, pods = History(world, seed, pipeline, images), "pl", "pipelines", 6
    image = await history.unfold()
    assert (world.status(name)["phase"], world.condition(name, "Ready")["status"]) == ("Deployed", "True")
    (child,) = world.list(plural)
    assert image in str(child["spec"])
    if setup == "mono-vertex":  # The stand-in has no autoscaler to take back pods that were once needed.
        assert child["spec"]["scale"] == {"min": pods, "max": 8}
        assert world.pods(name) >= pods
    else:
        assert world.pods(name) == pods
        assert list(world.states("interstepbufferservices").values()) == ["promoted"]
        assert world.status("default")["phase"] == "Deployed"
