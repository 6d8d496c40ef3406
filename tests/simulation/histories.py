"""Makes histories at random, and plays them."""

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.simulation.ending import converges_then_rests
from tests.simulation.model import loop
from tests.simulation.steps import changes, hazards, pauses
from tests.simulation.world import Setup, running

SETUPS = st.builds(
    Setup,
    seed=st.integers(0, 999),
    operators=st.integers(1, 2),
    lease=st.booleans(),
    workers=st.integers(0, 2),
    ray_version=st.sampled_from(["2.55.0", "2.61.0"]),
)

# A hazard shows nothing unless the operator has work, so each episode sets the scene and then gives it some.
_EPISODES = st.tuples(
    pauses.any(), st.lists(hazards.any(), max_size=2), st.lists(changes.any(), min_size=1, max_size=2)
).map(lambda parts: [parts[0], *parts[1], *parts[2]])
STEPS = st.lists(_EPISODES, min_size=1, max_size=6).map(
    lambda episodes: [s for each in episodes for s in each]
)


def play(setup, steps):
    """Raises BrokenPromise. Returns the world as the history left it."""
    return loop.run(_play(setup, steps))


async def _play(setup, steps):
    async with running(setup) as world:
        world.create_cluster()
        for step in steps:
            world.note(repr(step))
            if pause := step.take(world):
                await pause
        world.note("the faults hold still")
        await converges_then_rests(world)
    return world


def search(histories, random_seed, *, shrink=True):
    """Plays that many histories, always the same ones for one seed."""

    @seed(random_seed)
    @settings(
        max_examples=histories,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(SETUPS, STEPS)
    def every_promise_holds(setup, steps):
        play(setup, steps)

    every_promise_holds()
