"""What a step is. Its repr is Python, so a history that fails can be pasted into a test."""

from collections.abc import Callable
from dataclasses import dataclass

from hypothesis import strategies as st


@dataclass(frozen=True)
class Step:
    act: Callable
    arguments: tuple

    def take(self, world):
        return self.act(world, *self.arguments)

    @property
    def strategy(self):
        return st.just(self)

    def __repr__(self):
        return f"{self.act.__name__}({', '.join(map(repr, self.arguments))})"


class StepMaker:
    def __init__(self, act, argument_strategies=()):
        self._act = act
        self.strategy = st.tuples(*argument_strategies).map(lambda arguments: self(*arguments))

    def __call__(self, *arguments):
        return Step(self._act, arguments)


class Family(list):
    """Steps that play one part in a history."""

    def step(self, *argument_strategies, weight=1):
        """Turns `def act(world, *arguments)` into a maker of steps, and adds it to the random search."""

        def register(act):
            maker = StepMaker(act, argument_strategies)
            self.extend([maker] * weight)
            return maker

        return register


def any_of(makers):
    """Each is a maker, for any of its steps, or one step."""
    # Not `one_of`, which would merge the repeats that give a step its weight.
    return st.sampled_from([maker.strategy for maker in makers]).flatmap(lambda strategy: strategy)
