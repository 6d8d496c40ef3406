"""The pass: observe one object, plan, carry the plan out, write the status, and decide when to return."""

import asyncio
import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog

from trimtab.engine.leadership.competitors import Competitors
from trimtab.engine.metrics import Metrics
from trimtab.engine.object_metrics import Outages
from trimtab.engine.polling.dialer import Dialer
from trimtab.engine.polling.poller import Poller
from trimtab.engine.reconcile.events import EventSink
from trimtab.engine.reconcile.executor import Execution
from trimtab.engine.reconcile.pruning import Pruning
from trimtab.engine.reconcile.queue import WorkQueue
from trimtab.engine.reconcile.retry_state import RetryState, RetryStates
from trimtab.engine.reconcile.triggers import Triggers
from trimtab.engine.reconcile.writer import Writer
from trimtab.engine.watch.caches import Caches
from trimtab.kube.errors import KubeError
from trimtab.model import backoff
from trimtab.model.core import Custom
from trimtab.model.meta import Key
from trimtab.planning.cause import Cause
from trimtab.planning.conditions import unready
from trimtab.planning.kind import Kind
from trimtab.planning.observed import Observed
from trimtab.planning.plan import (
    STATUS_KEY,
    Create,
    Delete,
    Patch,
    Plan,
    earliest,
    retry_key_of,
    write_status,
)
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import HttpSend, Results

MISSING_API_SECONDS = 3
STATUS_DELAY_SECONDS = 1.0
FALSE_START_DELAYS = (0.005, 10.0)
BUG_DELAYS = (1.0, 300.0)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Services:
    """What the reconcilers of all kinds share."""

    caches: Caches
    writer: Writer
    dialer: Dialer
    events: EventSink
    metrics: Metrics
    clock: Callable[[], float]
    rng: random.Random
    rivals: Competitors | None = None


class Reconciler:
    def __init__(self, kind: Kind, services: Services) -> None:
        self._kind, self._services, self._clock = kind, services, services.clock
        self._queue, self._ledger = WorkQueue(), RetryStates()
        self._pruning = Pruning()
        self._observer = Triggers(kind, services.caches, self._queue, self._ledger, services.clock)
        services.metrics.queue_depth.labels(kind.resource.kind).set_function(self._queue.__len__)
        # A series that starts at 1 shows no increase.
        services.metrics.pass_errors.labels(kind.resource.kind)
        subjects = self._observer.subjects
        services.metrics.census.kinds.append((kind, subjects, self._manages))
        subjects.listen(Outages(services.clock, self._count_repair).notice)
        if services.rivals is not None:
            services.rivals.on_change(self._observer.wake_all)

    def dry_run(self) -> Iterator[tuple[Kind, Custom, Plan]]:
        for _, subject in sorted(self._observer.subjects.objects.items()):
            yield self._kind, subject, self._decide(self._observe(subject, RetryState(subject.uid), {}))

    def _manages(self, key: Key) -> bool:
        rivals = self._services.rivals
        return self._observer.leading and not (rivals and rivals.claim(key.namespace))

    def _count_repair(self, cause: str, seconds: float) -> None:
        if self._observer.leading:
            self._services.metrics.repairs.labels(self._kind.resource.kind, cause).inc()
            self._services.metrics.heal_seconds.labels(self._kind.resource.kind, cause).observe(seconds)

    async def lead(self, workers: int) -> None:
        """One term as leader. Cancelling it ends every pass and poll."""
        services = self._services
        # What failed in an earlier term failed with the API server, which is evidently back.
        troubled = list(self._ledger.relieve(self._clock(), lambda *_: True))
        subjects = self._observer.subjects.objects
        # Of a large fleet, those that were edited while nobody led should not wait for the rest.
        edited = [key for key, subject in subjects.items() if subject.has_unseen_spec]
        for key in (*troubled, *edited, *subjects):
            self._queue.add_backlog(key)
        self._observer.leading = True
        try:
            async with asyncio.TaskGroup() as tasks:
                pods = self._observer.families.pod
                poller = Poller(
                    services.writer.api,
                    services.dialer,
                    pods,
                    self._clock,
                    tasks,
                    self._queue.add,
                    services.rng.random,
                )
                for _ in range(workers):
                    tasks.create_task(self._work(poller))
        finally:
            self._observer.leading = False

    async def _work(self, poller: Poller) -> None:
        timer = self._services.metrics.pass_seconds.labels(self._kind.resource.kind)
        while True:
            async with self._queue.take() as key:
                with timer.time():
                    await self._visit(key, poller)
            await asyncio.sleep(0)  # A pass with nothing to do never yields, and the lease must get a turn.

    async def _visit(self, key: Key, poller: Poller) -> None:
        subject = self._observer.subjects.objects.get(key)
        if subject is None or not self._manages(key):
            poller.forget(key)
            self._ledger.close(key, gone=True)
            return
        account, kind = self._ledger.open(subject), self._kind.resource.kind
        try:
            await self._pass(key, account, poller)
        except KubeError as error:
            log.debug("the pass was cut short", kind=kind, object=str(key), error=str(error))
            self._retry(key, account, FALSE_START_DELAYS)
        except Exception as error:  # One object's trouble must not reach the others.
            log.exception("a bug in Trimtab cut this pass short", kind=kind, object=str(key))
            self._services.metrics.pass_errors.labels(kind).inc()
            with suppress(Exception):  # It may be the stored status itself that we cannot read.
                await self._write_status(
                    subject, self._plan_for_a_bug(subject, error), self._execution(subject, account, poller)
                )
            self._retry(key, account, BUG_DELAYS)
        self._ledger.close(key)

    async def _pass(self, key: Key, account: RetryState, poller: Poller) -> None:
        services = self._services
        await services.writer.read_back(account)
        if (planned := self._plan(key, account, poller)) is None:
            return
        subject, plan = planned
        execution = self._execution(subject, account, poller)
        await execution.run(plan.stages)
        if account.keeps_acting(subject.version, execution.acted):
            # If our watch is behind, another operator may be undoing all this for a newer spec.
            await services.caches.refresh(services.writer.api, self._kind.resource, key)
        if account.forget_failures_except(_topics(plan)) or execution.acted:
            # The status should tell what came of those actions, not what led to them.
            if (planned := self._plan(key, account, poller)) is None:
                return
            subject, plan = planned
            if not execution.stale and (any(plan.stages) or account.unsure):
                self._queue.add(key)
        await self._write_status(subject, plan, execution)
        if execution.stale:
            self._retry(key, account, FALSE_START_DELAYS)
        else:
            account.failed_passes = 0
        expiries = (setback.expires_at for setback in account.backoffs.values())
        if wake_at := earliest(plan.wake_at, account.status_due_at, *execution.retry_times, *expiries):
            self._queue.add_after(key, wake_at - self._clock())

    def _plan(self, key: Key, account: RetryState, poller: Poller) -> tuple[Custom, Plan] | None:
        subject = self._observer.subjects.objects.get(key)
        if subject is None or subject.uid != account.uid:
            return None  # That change has queued the name again.
        plan = self._decide(self._observe(subject, account, poller.results(key)))
        poller.follow(subject, plan.requests, [each for each in plan.actions if isinstance(each, HttpSend)])
        for resource in plan.missing_apis:
            self._services.caches.want(resource)
            # Each wish buys one look, and a look that finds nothing wakes nobody.
            self._queue.add_after(key, MISSING_API_SECONDS)
        return subject, plan

    def _decide(self, observed: Observed) -> Plan:
        plan = self._kind.plan(observed)
        if not observed.paused:
            return plan
        return replace(
            plan, stages=(), requests=[ask for ask in plan.requests if not isinstance(ask, HttpSend)]
        )

    def _observe(self, subject: Custom, account: RetryState, results: Results) -> Observed:
        now = self._clock()
        account.forget_old_strikes(now)
        return Observed(
            subject=subject,
            now=now,
            seed=self._services.rng.getrandbits(256),
            children=self._observer.children(subject.key),
            nodes=self._observer.nodes,
            unavailable=self._services.caches.unavailable,
            backoffs=dict(account.backoffs),
            results=results,
            secondary=self._observer.neighbourhood.of(subject.key),
        )

    async def _write_status(self, subject: Custom, plan: Plan, execution: Execution) -> None:
        account = execution.account
        write = None if plan.status is None else write_status(self._kind.resource, subject, plan.status)
        if write is not None and self._pruning.is_futile(write.changes["status"]):
            write = None
            # The event is then all that the user gets.
            if plan.warning and account.warned_of != plan.warning:
                self._warn(subject, plan.warning)
            account.warned_of = plan.warning
        if write is None:
            account.backoffs.pop(STATUS_KEY, None)
        elif not plan.urgent or (plan.provisional and (account.status_due_at or len(self._queue))):
            account.status_due_at = account.status_due_at or self._clock() + STATUS_DELAY_SECONDS
            if self._clock() < account.status_due_at:
                return
        account.status_due_at = None
        if write is not None:
            await self._send_status(write, plan.warning, execution)

    async def _send_status(self, write: Patch, warning: Cause | None, execution: Execution) -> None:
        execution.last_patched = None
        await execution.run([[write]])
        if isinstance(stored := execution.last_patched, Custom):
            self._pruning.learn(write.changes["status"], stored.stored_status())
            if warning:
                self._warn(stored, warning)

    def _warn(self, subject: Custom, cause: Cause) -> None:
        self._services.events.emit(self._kind.resource, subject, "Warning", cause.reason, cause.message)

    def _plan_for_a_bug(self, subject: Custom, error: Exception) -> Plan:
        """Ready must not go on claiming what we can no longer check."""
        summary = f"Trimtab cannot handle this object ({type(error).__name__})."
        cause = Cause(
            Reason.INTERNAL_ERROR, summary, "Report it, with the traceback from the operator's log."
        )
        status = unready(subject.stored_status(), cause, subject.metadata.generation, self._clock())
        return Plan(status=status, urgent=True, warning=cause)

    def _execution(self, subject: Custom, account: RetryState, poller: Poller) -> Execution:
        services = self._services
        return Execution(
            services.writer,
            services.events,
            self._clock,
            services.rng,
            self._kind.resource,
            subject,
            account,
            poller.start,
        )

    def _retry(self, key: Key, account: RetryState, delays: tuple[float, float]) -> None:
        account.failed_passes += 1
        self._queue.add_after(key, backoff.delay(account.failed_passes, delays, self._services.rng.random()))


def _topics(plan: Plan) -> set[str]:
    changes = (action for stage in plan.stages for action in stage)
    return {STATUS_KEY} | {
        retry_key_of(each) for each in changes if isinstance(each, Create | Patch | Delete)
    }
