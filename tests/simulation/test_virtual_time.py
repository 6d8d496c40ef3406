"""A failure is only worth finding if it can be played again."""

import asyncio

import pytest

from tests.simulation.histories import play
from tests.simulation.model import loop
from tests.simulation.steps import crash_at_write, cut_cable, delete_head, scale, wait
from tests.simulation.world import Setup


def record(seed):
    history = [wait(8), crash_at_write(2, 5), scale("b", 4), cut_cable(1), wait(70), delete_head(True)]
    world = play(Setup(seed, operators=2), history)
    return [
        (each.sent_at, each.request, each.reply)
        for process in world.everyone
        for each in process.connection.exchanges
    ]


def test_the_seed_decides_every_request_and_its_moment():
    assert record(seed=1) == record(seed=1)
    assert record(seed=1) != record(seed=2)


def test_a_deadlock_fails_instead_of_hanging():
    with pytest.raises(loop.Stuck, match="every task waits"):
        loop.run(asyncio.Event().wait())
