"""Lets workers finish their work before they go.

A drain is first recorded on the pod, and then passed to Ray, which sends the worker nothing new and
stops it when it is idle. Ray cannot take a drain back, so a pod that it has drained ends up replaced.
"""

from dataclasses import replace

import msgspec

from trimtab.model.digest import fingerprint
from trimtab.model.meta import timestamp
from trimtab.model.pod import POD, Pod
from trimtab.model.text import clean, some
from trimtab.planning.cause import Cause
from trimtab.planning.plan import Patch, annotate
from trimtab.planning.reasons import Reason
from trimtab.ray.cluster.annotations import DRAIN, DRAIN_TIMEOUT, DrainRecord
from trimtab.ray.cluster.context import ClusterContext, Replica
from trimtab.ray.cluster.pods.inventory import is_running, restarts
from trimtab.ray.cluster.workers.drain_requests import DrainRequests

DRAINING = "WorkersDraining"
RETRY_KEY = "drain"


def is_draining(replica: Replica) -> bool:
    return any(map(DRAIN.read, replica))


def runs_ray(pod: Pod) -> bool:
    return is_running(pod) and bool(pod.status.pod_ip) and not pod.ended


class Drains:
    """One pass's drains. Each method takes a whole replica, whose hosts go together when all are done."""

    def __init__(self, ctx: ClusterContext) -> None:
        self._ctx, self._now, head = ctx, ctx.now, ctx.head
        self._timeout = DRAIN_TIMEOUT.read(ctx.subject)
        reachable = head is not None and runs_ray(head) and not ctx.inventory.is_lost(head)
        self._ray = DrainRequests(ctx, head) if head and reachable else None
        self._waiting: list[tuple[Pod, DrainRecord]] = []
        self._failed: list[tuple[Pod, str]] = []

    def retire(self, replica: Replica, why: str) -> None:
        """Drains a replica that we want gone. It is deleted when it is idle, or else at the deadline."""
        self._drain(replica, why, firm=True)

    def evacuate(self, replica: Replica, why: str) -> None:
        """Drains a replica whose node is going. Only an eviction, which obeys budgets, ends its work."""
        if self._timeout:
            self._drain(replica, why, firm=False)

    def resume(self, replica: Replica) -> None:
        """Goes on with a drain that is on record, whether or not the reason for it still holds."""
        record = next(filter(None, map(DRAIN.read, replica)))
        self._drain(replica, record.why, record.firm)

    def report(self) -> None:
        if self._failed:
            names, (pod, error) = some([pod.name for pod, _ in self._failed]), self._failed[0]
            summary = f"Pod {names} should be drained, but {error}, so new work may still land there."
            advice = "Let the operator reach the head's dashboard."
            self._ctx.report(DRAINING, Cause(Reason.DRAIN_FAILED, summary, advice, pod=pod.name), holds=False)
        elif self._waiting:
            names, (pod, record) = some([pod.name for pod, _ in self._waiting]), self._waiting[0]
            limit = f", or at {timestamp(record.deadline)}" if record.firm else ""
            summary = f"Ray is draining pod {names}: {clean(record.why)}. It goes when it is idle{limit}."
            advice = "Wait, or delete the pod to end its work now."
            self._ctx.report(DRAINING, Cause(Reason.DRAINING, summary, advice, pod=pod.name))

    def _drain(self, replica: Replica, why: str, firm: bool) -> None:
        live = [pod for pod in replica if self._poll_may_be_working(pod)]
        lost = [pod for pod in replica if self._ctx.inventory.is_lost(pod)]
        if lost or not live:
            for pod in lost:
                self._ctx.recheck(self._ctx.inventory.verdicts[pod.uid].recheck)
            self._ctx.remove_all(replica, why)
        elif self._ray is None or not self._timeout:
            if firm:
                self._ctx.remove_all(replica, why)
        elif is_draining(replica):
            self._follow(self._ray, replica, live, why, firm)
        elif (activity := self._ray.poll_activity()) is None:
            return
        elif activity.error:
            self._skip_drain(replica, why, firm, activity.error)
        elif activity.busy:
            self._write_records(replica, live, why, firm)
        else:
            self._ctx.remove_all(replica, why)

    def _poll_may_be_working(self, pod: Pod) -> bool:
        record = DRAIN.read(pod)
        if not runs_ray(pod) or record is None:
            return runs_ray(pod)
        return restarts(pod) == record.restarts and not (self._ray and self._ray.poll_has_left(pod, record))

    def _follow(self, ray: DrainRequests, replica: Replica, live: list[Pod], why: str, firm: bool) -> None:
        records = [(pod, record) for pod in live if (record := DRAIN.read(pod)) and (record.firm or not firm)]
        if len(records) < len(live):
            self._write_records(replica, live, why, firm)
            return
        deadline = max(record.deadline for _, record in records)
        if firm and self._now >= deadline:
            self._ctx.remove_all(replica, f"{why}, and its time to drain is up")
        elif errors := [error for _, record in records if (error := ray.submit(record))]:
            self._skip_drain(replica, why, firm, errors[0])
            job_failed = not firm and any(ray.poll_job_failed(record) for _, record in records)
            # The records of a failed drain are dropped at its deadline, so that a new one can be tried.
            if job_failed and self._ctx.wait_until(deadline):
                self._ctx.removals += (_mark(pod, None) for pod in replica if DRAIN.read(pod))
        else:
            self._waiting += records
            self._ctx.wake(deadline if firm else None)

    def _write_records(self, replica: Replica, live: list[Pod], why: str, firm: bool) -> None:
        observed = self._ctx.observed
        if refusal := observed.backoffs.get(RETRY_KEY):
            self._skip_drain(replica, why, firm, f"the drain cannot be recorded ({refusal.cause.reason})")
            if firm:
                return
        deadline = self._now + self._timeout
        job = f"trimtab-drain-{fingerprint(f'{observed.seed:x}', self._now)}"
        for pod in live:
            earlier = DRAIN.read(pod)
            record = earlier or DrainRecord(job, self._now, deadline, restarts(pod), firm, why)
            if firm and not record.firm:
                record = msgspec.structs.replace(record, firm=True, why=why)
            if record != earlier:
                self._ctx.removals.append(_mark(pod, record))

    def _skip_drain(self, replica: Replica, why: str, firm: bool, error: str) -> None:
        if firm:
            self._ctx.remove_all(replica, f"{why}; it was not drained, because {error}")
        else:
            self._failed += ((pod, error) for pod in replica)


def _mark(pod: Pod, record: DrainRecord | None) -> Patch:
    why = "its order to drain lapsed"
    if record is not None:
        why = f"Ray is to drain it by {timestamp(record.deadline)}, as {record.why}"
    mark = annotate(POD, pod, DRAIN.encode(pod, record), why)
    return replace(mark, noun="WorkerPod", retry_key=RETRY_KEY, blocking=False)
