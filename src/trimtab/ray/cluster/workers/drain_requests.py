"""What a drain reads from Ray's dashboard, and the job with which it tells Ray to drain."""

from dataclasses import dataclass, replace
from functools import cached_property

from trimtab.model.backoff import poll_interval
from trimtab.model.pod import Pod
from trimtab.model.text import some
from trimtab.planning.requests import HttpGet, Result
from trimtab.ray.cluster.access import dashboard_of
from trimtab.ray.cluster.annotations import DRAIN, DrainRecord
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.dashboard import nodes
from trimtab.ray.dashboard.client import Dashboard

POLL_SECONDS = (1.0, 15.0)
POLL_SHARE_OF_AGE = 1 / 30
PATIENCE_SECONDS = 3
"""Once a drain has begun, we go on without the dashboard only when two requests this far apart fail."""


@dataclass(frozen=True, slots=True)
class Activity:
    busy: bool = False
    error: str = ""


class DrainRequests:
    """For one pass. Its errors are phrases such as "Ray's dashboard gave no answer (HTTP 401)"."""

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

    def poll_has_left(self, pod: Pod, record: DrainRecord) -> bool:
        """Finds out whether Ray has stopped listing this worker since its drain began."""
        alive = self._poll_nodes()
        if alive is None or not alive.ok or alive.at < record.since:
            return False
        # Where Ray's nodes go by other addresses, the head is not listed either, and absence means nothing.
        return self._head.status.pod_ip in alive.value and pod.status.pod_ip not in alive.value

    def poll_job_failed(self, record: DrainRecord) -> bool:
        job = self._poll(self._dashboard.job(record.job), record.since)
        return job is not None and job.ok and job.value.status in ("FAILED", "STOPPED")

    def submit(self, record: DrainRecord) -> str:
        """Submits the drain's job unless Ray has it. Returns what has gone wrong with that, if anything."""
        if record.job not in self._errors:
            self._errors[record.job] = self._submit(record) or _lasting_error(self._poll_nodes())
        return self._errors[record.job]

    def _submit(self, record: DrainRecord) -> str:
        job = self._poll(self._dashboard.job(record.job), record.since)
        if job is None or job.http_status != 404:
            return f"the Ray job {record.job} failed" if self.poll_job_failed(record) else ""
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
        """Most drains are short, so an old one is polled seldom. So is a dashboard that keeps failing."""
        if since is None:
            result = self._ctx.observed.results.get(request)
            since = (result.failing_since if result else None) or self._ctx.now
        every = poll_interval(self._ctx.now - since, POLL_SHARE_OF_AGE, POLL_SECONDS)
        return self._ctx.poll(replace(request, every=every))


def _lasting_error(result: Result | None) -> str:
    return _error(result) if result and result.has_failed_for(PATIENCE_SECONDS) else ""


def _error(result: Result) -> str:
    return f"Ray's dashboard gave no answer ({result.error})"
