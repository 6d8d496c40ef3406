"""Our own limit on how hard we press the API server."""

import asyncio

MAX_IN_FLIGHT = 64
MAX_FRESH = 16
"""More at once gain nothing from a busy API server, and starve its watches."""
STUCK_SECONDS = 1.0
"""A request that takes longer, as behind a hung webhook, stops counting, so that another may begin."""


class Throttle:
    """Bounds the requests in flight and, when `qps` is set, their rate. First come, first served."""

    def __init__(self, qps: float = 0, burst: int = 1) -> None:
        self._slots, self._fresh_slots = asyncio.Semaphore(MAX_IN_FLIGHT), asyncio.Semaphore(MAX_FRESH)
        self._fresh: dict[object, asyncio.TimerHandle] = {}
        self._interval = 1 / qps if qps > 0 else 0.0
        self._burst_seconds = self._interval * (burst - 1)
        self._next_turn = -float("inf")

    async def __aenter__(self) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        if self._interval:
            now = loop.time()
            turn = max(self._next_turn, now - self._burst_seconds)
            self._next_turn = turn + self._interval
            if turn > now:
                await asyncio.sleep(turn - now)
        await self._slots.acquire()
        try:
            await self._fresh_slots.acquire()
        except asyncio.CancelledError:
            self._slots.release()
            raise
        self._fresh[task] = loop.call_later(STUCK_SECONDS, self._age, task)

    async def __aexit__(self, *_: object) -> None:
        self._age(asyncio.current_task())
        self._slots.release()

    def _age(self, task: object) -> None:
        if timer := self._fresh.pop(task, None):
            timer.cancel()
            self._fresh_slots.release()
