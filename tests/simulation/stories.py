"""For tests that tell one story, step by step."""

import functools
from contextlib import asynccontextmanager

import pytest

from tests.simulation.ending import shortfall
from tests.simulation.model import loop
from tests.simulation.world import running


def slow(*values):
    """Cases of one parameter that `make test` leaves out."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def story(test):
    """Runs an async test on the virtual clock."""

    @functools.wraps(test)
    def run(**parameters):
        loop.run(test(**parameters))

    return run


@asynccontextmanager
async def ready_cluster(setup, **options):
    async with running(setup, **options) as world:
        world.create_cluster()
        await world.wait(30)
        assert shortfall(world) is None
        yield world


def requests(world, method, plural, since=0, dry_run=False):
    sent = (each for process in world.everyone for each in process.connection.exchanges)
    return [
        each
        for each in sent
        if (each.request.method, each.route.plural, each.is_dry_run) == (method, plural, dry_run)
        and each.sent_at >= since
    ]
