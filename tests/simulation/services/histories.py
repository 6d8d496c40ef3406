"""Makes histories of a RayService at random, and plays them."""

from contextlib import asynccontextmanager

from hypothesis import strategies as st

from tests.simulation import disruptions as d
from tests.simulation import steps as s
from tests.simulation.histories import episodes
from tests.simulation.jobs.steps import lose_rays_reply
from tests.simulation.model import loop
from tests.simulation.services import steps as v
from tests.simulation.services.ending import explains_then_rests
from tests.simulation.services.manifests import ServiceSetup
from tests.simulation.services.world import ServiceWorld
from tests.simulation.steps import FLAG, one_of
from tests.simulation.world import running

TRAPS_STAY_SECONDS = 20
"""So that the hazards of the last episode meet the work that it makes."""

_SETUPS = st.builds(
    ServiceSetup,
    seed=st.integers(0, 99),
    operators=one_of(1, 2),
    lease=FLAG,
    workers=one_of(0, 1),
    ray_version=one_of("2.55.0", "2.61.0"),
    head_serves=FLAG,
    surge=one_of(None, None, 30, 50, 100),
    step=one_of(25, 50),
    deletion_delay=one_of(20, 0),
    deadline=one_of(None, None, 40),
)

_PAUSES = [*map(v.wait_for, v.MILESTONES), v.wait_for("a switch"), *map(s.wait, (0.02, 0.3, 3, 8, 40))]
_OPERATOR_FAULTS = [
    s.crash_at_write,
    s.restart,
    s.lose_reply,
    s.delay_write,
    s.hold_watch,
    v.hold_service_watch,
]
_SERVING = [v.wait_for("up to date")]
_UPGRADING = [*_SERVING, v.set_image("-py311")]
_THEMES = {
    "anything": ([*v.changes, v.delete_service(False)], [*v.hazards, *s.hazards, d.hang_dashboard], ()),
    "upgrades": (
        [v.set_image],
        [*_OPERATOR_FAULTS, v.stream, v.stream, v.stop_gateway_controller],
        _UPGRADING,
    ),
    "configs": ([v.set_config], [*_OPERATOR_FAULTS, lose_rays_reply(0), lose_rays_reply(0)], _SERVING),
    "bad upgrades": ([v.set_config, v.set_image, v.befall, v.befall, v.retry], _OPERATOR_FAULTS, _UPGRADING),
    "endings": (
        [v.suspend_service(True), v.suspend_service(False), v.set_image, v.delete_service(True)],
        _OPERATOR_FAULTS,
        _UPGRADING,
    ),
}
HISTORIES = st.tuples(
    _SETUPS,
    st.one_of(
        *(
            episodes(changes, hazards, _PAUSES, prelude, most=4)
            for changes, hazards, prelude in _THEMES.values()
        )
    ),
)


def play(setup, steps):
    """Raises BrokenPromise. Returns the world as the history left it."""
    return loop.run(_play(setup, steps))


@asynccontextmanager
async def after(setup, steps):
    """The world once a new service has gone through the steps."""
    async with running(setup, ServiceWorld) as world:
        world.create_service()
        await world.go_through(steps)
        yield world


async def _play(setup, steps):
    async with after(setup, steps) as world:
        await world.wait(TRAPS_STAY_SECONDS)
        await explains_then_rests(world)
    return world
