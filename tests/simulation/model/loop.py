"""An event loop on a virtual clock: when nothing can run, time jumps to the next timer."""

import asyncio
import itertools
import selectors
from datetime import UTC, datetime

EPOCH = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
MAX_TURNS_PER_INSTANT = 100_000


class Stuck(AssertionError):
    """The program can never go on, or never lets time pass."""


def run(coroutine):
    with asyncio.Runner(loop_factory=_VirtualLoop) as runner:
        return runner.run(coroutine)


def now():
    """Seconds since the simulation began."""
    return asyncio.get_running_loop().time()


def wall_clock():
    return EPOCH + now()


def later(delay, callback, *args):
    return asyncio.get_running_loop().call_later(delay, callback, *args)


def stall(seconds):
    """Time passes while nothing runs, as for a suspended process: timers are late when it resumes."""
    asyncio.get_running_loop().clock.now += seconds


class _Clock(selectors.SelectSelector):
    """The loop waits by calling `select`, so this is the one place where time has to pass."""

    now = 0.0
    _turns = 0

    def select(self, timeout=None):
        if timeout is None:
            raise Stuck("every task waits, and no timer is set")
        self.now += timeout
        self._turns = 0 if timeout else self._turns + 1
        if self._turns == MAX_TURNS_PER_INSTANT:
            raise Stuck("a busy loop keeps time from passing")
        return ()


class _NumberedTask(asyncio.Task):
    """A TaskGroup cancels its tasks in set order, which would otherwise follow their memory addresses."""

    def __init__(self, number, coroutine, **options):
        self._number = number
        super().__init__(coroutine, **options)

    def __hash__(self):
        return self._number


class _VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock, self._numbers = _Clock(), itertools.count()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now

    def create_task(self, coro, **options):
        return _NumberedTask(next(self._numbers), coro, loop=self, **options)
