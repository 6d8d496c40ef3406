"""Our own limit on how hard we press the API server."""

import asyncio

MAX_IN_FLIGHT = 64


class Throttle:
    """Bounds the requests in flight and, when `qps` is set, their rate. First come, first served."""

    def __init__(self, qps: float = 0, burst: int = 1) -> None:
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._interval = 1 / qps if qps > 0 else 0.0
        self._burst_seconds = self._interval * (burst - 1)
        self._next_turn = -float("inf")

    async def __aenter__(self) -> None:
        if self._interval:
            now = asyncio.get_running_loop().time()
            turn = max(self._next_turn, now - self._burst_seconds)
            self._next_turn = turn + self._interval
            if turn > now:
                await asyncio.sleep(turn - now)
        await self._slots.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._slots.release()
