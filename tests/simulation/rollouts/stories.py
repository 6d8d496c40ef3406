"""Turns a coroutine that takes a world into a test."""

import inspect
from functools import partial, wraps

from tests.simulation.rollouts.world import play


def story(tell):
    @wraps(tell)
    def test(**parameters):
        play(partial(tell, **parameters))

    signature = inspect.signature(tell)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return test
