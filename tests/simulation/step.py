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

    def __repr__(self):
        return f"{self.act.__name__}({', '.join(map(repr, self.arguments))})"


class Family:
    """Steps that play one part in a history."""

    def __init__(self):
        self._strategies = []

    def step(self, *arguments, weight=1):
        """Turns `def act(world, *arguments)` into a maker of steps, and adds it to the random search."""

        def register(act):
            def make(*values):
                return Step(act, values)

            self._strategies += [st.tuples(*arguments).map(lambda values: make(*values))] * weight
            return make

        return register

    def any(self):
        # Not `one_of`, which would merge the repeats that give a step its weight.
        return st.sampled_from(self._strategies).flatmap(lambda strategy: strategy)
