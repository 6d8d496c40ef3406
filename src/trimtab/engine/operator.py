"""The whole engine, assembled. The real process and the simulation both run exactly this."""

import asyncio
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import structlog

from trimtab.engine.leadership.competitors import Competitors
from trimtab.engine.leadership.election import Leadership, LeaseTimings
from trimtab.engine.metrics import Metrics
from trimtab.engine.polling.dialer import Dialer
from trimtab.engine.reconcile import events
from trimtab.engine.reconcile.executor import Services
from trimtab.engine.reconcile.reconciler import Reconciler
from trimtab.engine.reconcile.writer import Writer
from trimtab.engine.watch.caches import Caches
from trimtab.kube import Api
from trimtab.kube.lease import LeaseLock
from trimtab.kube.throttle import Throttle
from trimtab.kube.transport import Transport
from trimtab.model import NODE, Custom, Key
from trimtab.planning import Kind
from trimtab.planning.plan import Plan

log = structlog.get_logger()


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
    avoid_competitors: bool = False
    """Watch for a Lease of the same name in other namespaces, and stand back where its holder prevails."""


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
            lock = LeaseLock(
                lease_api, options.lease, options.identity, timings.duration, clock, options.namespaces
            )
        self.leadership = Leadership(lock, timings, rng)
        self.metrics.terms.append(lambda: self.leadership.leading)
        self._api = replace(api, throttle=Throttle(options.qps, options.burst), guard=self.leadership.guard)
        self._events = events.EventSink(options.identity, clock, rng)
        writer = Writer(self._api, self.caches)
        self.kinds, self._competitors = kinds, None
        if options.lease is not None and options.avoid_competitors:
            competitors = self._competitors = Competitors(
                replace(api, timeout=120), options.lease, options.namespaces, clock, rng
            )
            competitors.leases.listen(self.leadership.notice)
            self.metrics.competitors.labels(options.lease.name).set_function(
                lambda: len(competitors.prevailing)
            )
        if any(kind.places_pods for kind in kinds):
            self.metrics.nodes_unreadable.set_function(lambda: NODE in self.caches.unavailable)
        services = Services(
            self.caches, writer, dialer, self._events, self.metrics, clock, rng, self._competitors
        )
        self._reconcilers = [Reconciler(kind, services) for kind in kinds]
        self._concurrency = options.concurrency

    async def run(self) -> None:
        """Runs until cancelled, and then gives up the lease."""
        async with asyncio.TaskGroup() as tasks:
            await self._fill_caches(tasks)
            for limit in self._missing_rights():
                log.warning(limit)
            await self.leadership.run(self._term)

    async def dry_run(self, patience: float = 120) -> list[tuple[Kind, Custom, Plan]]:
        """Makes every object's first plan. It takes no lease and writes nothing."""
        planned = []
        with suppress(TimeoutError):
            async with asyncio.timeout(patience) as limit, asyncio.TaskGroup() as tasks:
                self.caches.on_availability(lambda: self._give_up_if_unreadable(limit))
                await self._fill_caches(tasks)
                planned = [each for reconciler in self._reconcilers for each in reconciler.dry_run()]
                limit.reschedule(0)
        return planned

    def problems(self) -> list[str]:
        """What keeps it from managing all that it should."""
        return [*self.caches.problems(), *map(str, self._competitors.prevailing if self._competitors else ())]

    async def _fill_caches(self, tasks: asyncio.TaskGroup) -> None:
        tasks.create_task(self.caches.run())
        if self._competitors is not None:
            tasks.create_task(self._competitors.run())
            await self._competitors.reflector.settled.wait()
        await self.caches.filled()

    def _give_up_if_unreadable(self, limit: asyncio.Timeout) -> None:
        if self.caches.lacks_essentials and not limit.expired():
            limit.reschedule(0)

    def _missing_rights(self) -> Iterator[str]:
        if NODE in self.caches.unavailable:
            yield "Nodes may not be read, so a dead node's pods are replaced once Kubernetes evicts them."
        if self._competitors is not None and self._competitors.reflector.absence:
            yield "Leases may not be listed cluster-wide, so an operator in another namespace goes unnoticed."

    async def _term(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._events.send_forever(self._api))
            for reconciler in self._reconcilers:
                tasks.create_task(reconciler.lead(self._concurrency))
