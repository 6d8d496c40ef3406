"""Lets workers finish their work before they go.

A drain is first recorded on the pod, and then passed to Ray, which sends the worker nothing new and
stops it when it is idle. Ray cannot take a drain back, so a pod that it has drained ends up replaced.
A `firm` drain also deletes the pod at its deadline, even if it is still busy.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from trimtab.model import POD, Pod, clean, fingerprint, some, timestamp
from trimtab.model.backoff import poll_interval
from trimtab.planning import Cause, Reason
from trimtab.planning.plan import Patch, annotate
from trimtab.planning.requests import HttpGet, Result
from trimtab.ray.cluster.access import dashboard_of
from trimtab.ray.cluster.annotations import DRAIN, DRAIN_TIMEOUT, DrainRecord
from trimtab.ray.cluster.context import ClusterContext, Replica
from trimtab.ray.cluster.pods.inventory import is_running, restarts
from trimtab.ray.dashboard import nodes
from trimtab.ray.dashboard.client import Dashboard

DRAINING = "WorkersDraining"
RETRY_KEY = "drain"
POLL_SECONDS = (1.0, 15.0)
POLL_SHARE_OF_AGE = 1 / 30
PATIENCE_SECONDS = 3
"""Once a drain has begun, we go on without the dashboard only when two requests this far apart fail."""


def is_draining(replica: Replica) -> bool:
    return any(map(DRAIN.read, replica))


def runs_ray(pod: Pod) -> bool:
    return is_running(pod) and bool(pod.status.pod_ip) and not pod.ended


@dataclass(frozen=True, slots=True)
class Activity:
    busy: bool = False
    error: str = ""
    """A phrase such as "Ray's dashboard gave no answer (HTTP 401)", like every error in this module."""


class DrainRequests:
    """Polls Ray's dashboard for one pass, and stages the jobs that tell Ray to drain."""

    def __init__(self, ctx: ClusterContext, head: Pod) -> None:
        self._ctx, self._head = ctx, head
        self._errors: dict[str, str] = {}

    def poll_activity(self) -> Activity | None:
        """Finds out whether anything at all can be running in the cluster. None until that is known.

        Ray reports tasks late, so this does not ask about one worker. Ray itself is the judge of that:
        a worker that is idle when it is told to drain leaves at once.
        """
        requests = (self._dashboard.has_running_job(), self._dashboard.has_live_actor())
        results = [self._poll(request) for request in requests]
        known = [result for result in results if result is not None]
        if any(result.value for result in known):
            return Activity(busy=True)
        if len(known) < len(results):
            return None
        return Activity(error=next((_error(result) for result in known if result.failing_since), ""))

    def has_left_ray(self, pod: Pod, record: DrainRecord) -> bool:
        """Finds out whether Ray has stopped listing this worker since its drain began."""
        alive = self._poll_nodes()
        if alive is None or not alive.ok or alive.at < record.since:
            return False
        # Where Ray's nodes go by other addresses, the head is not listed either, and absence means nothing.
        return self._head.status.pod_ip in alive.value and pod.status.pod_ip not in alive.value

    def has_job_failed(self, record: DrainRecord) -> bool:
        job = self._poll(self._dashboard.job(record.job), record.since)
        return job is not None and job.ok and job.value.status in ("FAILED", "STOPPED")

    def submit_or_error(self, record: DrainRecord) -> str:
        """Submits the drain's job unless Ray has it. Returns what has gone wrong with that, if anything."""
        if record.job not in self._errors:
            self._errors[record.job] = self._submit_or_error(record) or _lasting_error(self._poll_nodes())
        return self._errors[record.job]

    def _submit_or_error(self, record: DrainRecord) -> str:
        job = self._poll(self._dashboard.job(record.job), record.since)
        if job is None or job.http_status != 404:
            return f"the Ray job {record.job} failed" if self.has_job_failed(record) else ""
        pods = [name for name, each in self._records.items() if each.job == record.job]
        body = nodes.drain_job(record.job, pods, record.deadline)
        call = self._dashboard.submit(body, f"Ray is to drain {some(pods)}")
        self._ctx.drain_jobs.append(call)
        return _lasting_error(self._ctx.observed.results.get(call))

    @cached_property
    def _dashboard(self) -> Dashboard:
        return dashboard_of(self._ctx.cluster, self._head)

    @cached_property
    def _records(self) -> dict[str, DrainRecord]:
        return {pod.name: record for pod in self._ctx.inventory.all_workers if (record := DRAIN.read(pod))}

    @cached_property
    def _latest_start(self) -> float:
        return max(record.since for record in self._records.values())

    def _poll_nodes(self) -> Result | None:
        return self._poll(self._dashboard.alive_nodes(), self._latest_start)

    def _poll(self, request: HttpGet, since: float | None = None) -> Result | None:
        """Polls ever less often as a drain, or a run of failures, gets older. Most drains are short."""
        if since is None:
            result = self._ctx.observed.results.get(request)
            since = (result.failing_since if result else None) or self._ctx.now
        every = poll_interval(self._ctx.now - since, POLL_SHARE_OF_AGE, POLL_SECONDS)
        return self._ctx.poll(replace(request, every=every))


class Drains:
    """One pass's drains. Each method takes a whole replica, whose hosts go together when all are done."""

    def __init__(self, ctx: ClusterContext) -> None:
        self._ctx, self._now, head = ctx, ctx.now, ctx.head
        self._timeout = DRAIN_TIMEOUT.read(ctx.subject)
        reachable = head is not None and runs_ray(head) and not ctx.inventory.is_lost(head)
        self._ray = DrainRequests(ctx, head) if head and reachable else None
        self._waiting: list[tuple[Pod, DrainRecord]] = []
        self._failed: list[tuple[Pod, str]] = []

    def remove(self, replica: Replica, why: str) -> None:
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
        live = [pod for pod in replica if self._may_still_be_working(pod)]
        lost = [pod for pod in replica if self._ctx.inventory.is_lost(pod)]
        if lost or not live:
            for pod in lost:
                self._ctx.recheck(self._ctx.inventory.verdicts[pod.uid].recheck)
            self._ctx.remove_all(replica, why)
        elif self._ray is None or not self._timeout:
            if firm:
                self._ctx.remove_all(replica, why)
        elif is_draining(replica):
            self._continue_drain(self._ray, replica, live, why, firm)
        elif (activity := self._ray.poll_activity()) is None:
            return
        elif activity.error:
            self._delete_or_report_failure(replica, why, firm, activity.error)
        elif activity.busy:
            self._write_records(replica, live, why, firm)
        else:
            self._ctx.remove_all(replica, why)

    def _may_still_be_working(self, pod: Pod) -> bool:
        record = DRAIN.read(pod)
        if not runs_ray(pod) or record is None:
            return runs_ray(pod)
        return restarts(pod) == record.restarts and not (self._ray and self._ray.has_left_ray(pod, record))

    def _continue_drain(
        self, ray: DrainRequests, replica: Replica, live: list[Pod], why: str, firm: bool
    ) -> None:
        records = [(pod, record) for pod in live if (record := DRAIN.read(pod)) and (record.firm or not firm)]
        if len(records) < len(live):
            self._write_records(replica, live, why, firm)
            return
        deadline = max(record.deadline for _, record in records)
        if firm and self._now >= deadline:
            self._ctx.remove_all(replica, f"{why}, and its time to drain is up")
        elif errors := [error for _, record in records if (error := ray.submit_or_error(record))]:
            self._delete_or_report_failure(replica, why, firm, errors[0])
            job_failed = not firm and any(ray.has_job_failed(record) for _, record in records)
            # The records of a failed drain are dropped at its deadline, so that a new one can be tried.
            if job_failed and self._ctx.due_or_wake(deadline):
                self._ctx.removals += (_mark(pod, None) for pod in replica if DRAIN.read(pod))
        else:
            self._waiting += records
            self._ctx.wake(deadline if firm else None)

    def _write_records(self, replica: Replica, live: list[Pod], why: str, firm: bool) -> None:
        observed = self._ctx.observed
        if refusal := observed.backoffs.get(RETRY_KEY):
            self._delete_or_report_failure(
                replica, why, firm, f"the drain cannot be recorded ({refusal.cause.reason})"
            )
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

    def _delete_or_report_failure(self, replica: Replica, why: str, firm: bool, error: str) -> None:
        if firm:
            self._ctx.remove_all(replica, f"{why}; it was not drained, because {error}")
        else:
            self._failed += ((pod, error) for pod in replica)


def _mark(pod: Pod, record: DrainRecord | None) -> Patch:
    why = "its failed drain has timed out"
    if record is not None:
        why = f"Ray is to drain it by {timestamp(record.deadline)}, as {record.why}"
    mark = annotate(POD, pod, DRAIN.encode(pod, record), why)
    return replace(mark, noun="WorkerPod", retry_key=RETRY_KEY, blocking=False)


def _lasting_error(result: Result | None) -> str:
    return _error(result) if result and result.has_failed_for(PATIENCE_SECONDS) else ""


def _error(result: Result) -> str:
    return f"Ray's dashboard gave no answer ({result.error})"
