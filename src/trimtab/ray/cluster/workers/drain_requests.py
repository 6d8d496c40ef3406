"""What a drain asks of Ray's dashboard, and which of its answers may be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from trimtab.model import Pod, some
from trimtab.model.backoff import poll_interval
from trimtab.planning.requests import HttpGet, Outcome, Result
from trimtab.ray.cluster.access import dashboard_of
from trimtab.ray.cluster.annotations import DRAIN, DrainRecord
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.dashboard import nodes
from trimtab.ray.dashboard.client import Dashboard
from trimtab.ray.dashboard.nodes import is_absent

POLL_SECONDS = (1.0, 15.0)
POLL_SHARE_OF_AGE = 1 / 30
PATIENCE_SECONDS = 3
"""We turn from the dashboard to a Kubernetes Job only when two requests this far apart fail."""
FRESH_SECONDS = 5
"""An older answer that nothing runs is no proof, because work may have started since."""
START_SECONDS = 30
"""How long Ray may leave a drain's job pending, or list a node that we do not know."""


@dataclass(frozen=True, slots=True)
class Activity:
    busy: bool = False
    error: str = ""
    """Why it is not known whether anything runs."""

    @property
    def idle(self) -> bool:
        return not (self.busy or self.error)


def activity_from(results: Sequence[Result | None], now: float) -> Activity | None:
    """Only fresh answers to every question show a cluster to be idle. None while one is awaited."""
    known = [result for result in results if result is not None]
    if any(result.value for result in known):
        return Activity(busy=True)
    if failed := [result for result in known if not result.ok]:
        return Activity(error=_error(failed[0]))
    if len(known) < len(results):
        return None
    is_stale = any(now - result.at > FRESH_SECONDS for result in known)
    return Activity(error="the dashboard's answer is out of date" if is_stale else "")


class DrainRequests:
    """Polls Ray's dashboard for one pass, and stages the Ray jobs that start drains.

    An error is a phrase such as "Ray's dashboard gave no answer (HTTP 401)".
    """

    def __init__(self, ctx: ClusterContext, head: Pod) -> None:
        self._ctx, self._head = ctx, head

    def poll_activity(self) -> Activity | None:
        """Finds out whether anything at all can be running in the cluster. None until that is known.

        Ray reports tasks late, so this does not ask about one worker. Ray itself is the judge of that:
        a worker that is idle when it is told to drain leaves at once.
        """
        requests = (self._dashboard.has_running_job(), self._dashboard.has_live_actor())
        return activity_from([self._poll(request) for request in requests], self._ctx.now)

    def has_left_ray(self, pod: Pod, record: DrainRecord) -> bool:
        """Finds out whether Ray has stopped listing this worker since its drain began."""
        alive = self._poll_nodes()
        if alive is None or not alive.ok or alive.at < record.since:
            return False
        return is_absent(pod, alive.value, self._ctx.inventory.pods)

    def node_list_error(self) -> str:
        """Why the dashboard cannot show who has left, if that has lasted."""
        alive = self._poll_nodes()
        # A pod that has just been deleted is listed for a moment longer, which is no reason to give up.
        if alive and alive.ok and self._ctx.now >= self._latest_start + START_SECONDS:
            unknown = alive.value - {pod.status.pod_ip for pod in self._ctx.inventory.pods}
            return "Ray has a node whose address is not a pod's" if unknown else ""
        return _lasting_error(alive)

    def has_job_succeeded(self, record: DrainRecord) -> bool:
        return _status(self._poll_job(record)) == "SUCCEEDED"

    def has_left_out(self, pod: Pod, record: DrainRecord) -> bool:
        """Whether the drain's job lacks this pod, whose record arrived only after the job was submitted."""
        job = self._ctx.observed.results.get(self._dashboard.job(record.job))
        entrypoint = job.value.entrypoint if job and job.ok else None
        return entrypoint is not None and pod.name not in entrypoint.split()

    def has_job_failed(self, record: DrainRecord) -> bool:
        return _status(self._poll_job(record)) in ("FAILED", "STOPPED")

    def submit_or_error(self, record: DrainRecord, pods: Sequence[str], deadline: float) -> str:
        """Submits the drain's job unless Ray has it. Returns what has gone wrong with that, if anything."""
        job = self._poll_job(record)
        if job and job.http_status == 404:
            body = nodes.drain_job(record.job, pods, deadline)
            call = self._dashboard.submit(body, f"Ray is to drain {some(pods)}")
            self._ctx.drain_jobs.append(call)
            return _lasting_error(self._ctx.observed.results.get(call))
        if self.has_job_failed(record):
            return f"the Ray job {record.job} failed"
        if _status(job) == "PENDING" and self._ctx.now >= record.since + START_SECONDS:
            return f"the Ray job {record.job} does not start"
        return _lasting_error(job)

    @cached_property
    def _dashboard(self) -> Dashboard:
        return dashboard_of(self._ctx.cluster, self._head)

    @cached_property
    def _latest_start(self) -> float:
        return max(record.since for record in map(DRAIN.read, self._ctx.inventory.all_workers) if record)

    def _poll_nodes(self) -> Result | None:
        return self._poll(self._dashboard.alive_nodes(), self._latest_start)

    def _poll_job(self, record: DrainRecord) -> Result | None:
        request = self._dashboard.job(record.job)
        if _status(self._ctx.observed.results.get(request)) == "SUCCEEDED":
            return self._ctx.poll(request)  # With no interval, the answer is kept and not asked for again.
        return self._poll(request, record.since)

    def _poll(self, request: HttpGet, since: float | None = None) -> Result | None:
        """Polls ever less often as a drain, or a run of failures, gets older. Most drains are short."""
        if since is None:
            result = self._ctx.observed.results.get(request)
            since = (result.failing_since if result else None) or self._ctx.now
        every = poll_interval(self._ctx.now - since, POLL_SHARE_OF_AGE, POLL_SECONDS)
        return self._ctx.poll(replace(request, every=every))


def _status(job: Result | None) -> str:
    return job.value.status if job and job.ok else ""


def _lasting_error(result: Result | None) -> str:
    return _error(result) if result and result.has_failed_for(PATIENCE_SECONDS) else ""


def _error(result: Result) -> str:
    if result.outcome is Outcome.NOT_SENT:
        return f"Ray's dashboard could not be asked ({result.error})"
    return f"Ray's dashboard gave no answer ({result.error})"
