"""Leader election. Losing the lease ends a term, never the process."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from trimtab.kube import KubeError
from trimtab.kube.lease import Lease, LeaseLock

RELEASE_TIMEOUT_SECONDS = 2
CLOCK_TICK = 0.01
"""A timer may fire this early."""

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class LeaseTimings:
    duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2

    def __post_init__(self) -> None:
        if not 0 < self.retry_period < self.renew_deadline < self.duration:
            raise ValueError("the lease needs 0 < retry period < renew deadline < duration")


class NotLeading(KubeError):
    """The renew deadline has passed, so the request was not sent."""


class Leadership:
    def __init__(self, lock: LeaseLock | None, timings: LeaseTimings, rng: random.Random) -> None:
        """With no lock, there is one endless term."""
        self._lock, self._timings, self._rng = lock, timings, rng
        self._deadline = -math.inf if lock else math.inf
        self._last_error = ""
        self._released = asyncio.Event()

    @property
    def leading(self) -> bool:
        return asyncio.get_running_loop().time() < self._deadline

    def guard(self) -> None:
        """Raises NotLeading after the renew deadline. A timer can fire late, and this check cannot."""
        if not self.leading:
            raise NotLeading("the lease was not renewed in time")

    def notice(self, _old: Lease | None, new: Lease | None) -> None:
        """Wakes a standby when the Lease is released. Without this watch, it finds out at its next try."""
        if self._lock and new and new.key == self._lock.key and not new.spec.holder_identity:
            self._released.set()

    async def run(self, term: Callable[[], Awaitable[None]]) -> None:
        if self._lock is None:
            return await term()
        try:
            while True:
                while not await self._try_hold(self._lock):
                    await self._stand_by(self._lock)
                log.info("leading", lease=str(self._lock.key), identity=self._lock.identity)
                await self._lead(self._lock, term)
                log.warning("lost the lease; writes have stopped, and the caches stay warm")
        finally:
            await self._step_down(self._lock)

    async def _stand_by(self, lock: LeaseLock) -> None:
        pause = self._timings.retry_period * self._rng.uniform(0.8, 1.2)
        with suppress(TimeoutError):
            async with asyncio.timeout(min(pause, lock.free_in + CLOCK_TICK if lock.free_in else pause)):
                await self._released.wait()
        self._released.clear()

    async def _lead(self, lock: LeaseLock, term: Callable[[], Awaitable[None]]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline) as expiry, asyncio.TaskGroup() as tasks:
                tasks.create_task(self._renew_forever(lock, expiry))
                await term()
        self._deadline = -math.inf

    async def _renew_forever(self, lock: LeaseLock, expiry: asyncio.Timeout) -> None:
        while not expiry.expired():
            await asyncio.sleep(self._timings.retry_period)
            if not await self._try_hold(lock) and lock.holder != lock.identity:
                self._deadline = 0
            if not expiry.expired():
                expiry.reschedule(self._deadline)

    async def _try_hold(self, lock: LeaseLock) -> bool:
        # Time the deadline from sending, since a standby starts counting as soon as the write lands.
        sent_at = asyncio.get_running_loop().time()
        try:
            held = await lock.try_hold()
        except KubeError as error:
            if str(error) != self._last_error:
                log.warning("cannot hold the lease", lease=str(lock.key), error=str(error))
            self._last_error = str(error)
            return False
        self._last_error = ""
        if held:
            self._deadline = sent_at + self._timings.renew_deadline
        return held and self.leading

    async def _step_down(self, lock: LeaseLock) -> None:
        self._deadline = -math.inf
        if lock.holder == lock.identity:
            with suppress(KubeError, TimeoutError):
                async with asyncio.timeout(RELEASE_TIMEOUT_SECONDS):
                    await lock.release()
                log.info("gave up the lease")
