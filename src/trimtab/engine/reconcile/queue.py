"""A queue of names. A name waits at most once, and is handed to one worker at a time."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from trimtab.model import Key


class WorkQueue:
    """First come, first served, so a busy object rejoins at the back and cannot crowd out a quiet one.

    The backlog, which is everything that existed when a term began, yields to real changes.
    """

    def __init__(self) -> None:
        self._changed: OrderedDict[Key, None] = OrderedDict()
        self._backlog: OrderedDict[Key, None] = OrderedDict()
        self._running: dict[Key, bool] = {}  # Whether it was added again meanwhile.
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._waiting = asyncio.Semaphore(0)

    def __len__(self) -> int:
        return len(self._changed) + len(self._backlog)

    def add(self, key: Key) -> None:
        if key in self._running:
            self._running[key] = True
        elif key in self._backlog:
            self._changed[key] = self._backlog.pop(key)
        elif key not in self._changed:
            self._changed[key] = None
            self._waiting.release()

    def add_backlog(self, key: Key) -> None:
        if key not in self._changed and key not in self._backlog:
            self._backlog[key] = None
            self._waiting.release()

    def add_after(self, key: Key, delay: float) -> None:
        """Adds the name later. The earliest timer wins, and a pass that starts cancels it."""
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + delay:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(max(delay, 0.001), self._fire, key)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Key]:
        await self._waiting.acquire()
        key, _ = (self._changed or self._backlog).popitem(last=False)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        self._running[key] = False
        try:
            yield key
        finally:
            if self._running.pop(key):
                self.add(key)

    def _fire(self, key: Key) -> None:
        del self._timers[key]
        self.add(key)
