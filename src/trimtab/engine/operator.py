"""The whole engine, assembled. The real process and the simulation both run exactly this."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from trimtab.engine import events
from trimtab.engine.caches import Caches
from trimtab.engine.dialer import Dialer
from trimtab.engine.leadership import Leadership, LeaseTimings
from trimtab.engine.metrics import Metrics
from trimtab.engine.reconciler import Reconciler, Services
from trimtab.engine.writer import Writer
from trimtab.kube.api import Api
from trimtab.kube.lease import LeaseLock
from trimtab.kube.throttle import Throttle
from trimtab.kube.transport import Transport
from trimtab.model.meta import Key
from trimtab.model.observed import Kind


@dataclass(frozen=True, slots=True)
class EngineOptions:
    identity: str
    lease: Key | None = None
    """None turns leader election off."""
    lease_timings: LeaseTimings = field(default_factory=LeaseTimings)
    namespaces: Sequence[str] = ()
    concurrency: int = 32
    qps: float = 0
    burst: int = 200


class Operator:
    def __init__(
        self,
        kinds: Sequence[Kind],
        transport: Transport,
        dialer: Dialer,
        options: EngineOptions,
        clock: Callable[[], float] = time.time,
        rng: random.Random | None = None,
        metrics: Metrics | None = None,
    ) -> None:
        """Operators for different families of kinds can share a process, and then its `metrics`."""
        rng = rng or random.SystemRandom()  # Tokens are made from a plan's seed.
        self.metrics = metrics or Metrics()
        # Unthrottled: neither the lease nor a list should ever wait behind our own writes.
        api = Api(transport, on_reply=self.metrics.observe_request)
        self.caches = Caches(replace(api, timeout=120), options.namespaces, rng)
        timings, lock = options.lease_timings, None
        if options.lease is not None:
            lease_api = replace(api, timeout=timings.renew_deadline / 2)
            lock = LeaseLock(lease_api, options.lease, options.identity, timings.duration, clock)
        self.leadership = Leadership(lock, timings, rng)
        self.metrics.terms.append(lambda: self.leadership.leading)
        self._api = replace(api, throttle=Throttle(options.qps, options.burst), guard=self.leadership.guard)
        self._events = events.EventSink(options.identity, clock, rng)
        writer = Writer(self._api, self.caches)
        services = Services(self.caches, writer, dialer, self._events, self.metrics, clock, rng)
        self._reconcilers = [Reconciler(kind, services) for kind in kinds]
        self._concurrency = options.concurrency

    async def run(self) -> None:
        """Runs until cancelled, and then gives up the lease."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.caches.run())
            await self.caches.filled()
            await self.leadership.run(self._term)

    async def _term(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(events.SENDERS):
                tasks.create_task(self._events.send_forever(self._api))
            for reconciler in self._reconcilers:
                tasks.create_task(reconciler.lead(self._concurrency))
