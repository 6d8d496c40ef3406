"""A drain's dealings with Ray's dashboard. Looking an answer up is what asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from trimtab.model.pod import Pod
from trimtab.model.text import some
from trimtab.planning.requests import HttpGet, HttpSend, Outcome, PodId, Request, Result
from trimtab.ray.cluster import access
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.spec import DASHBOARD_PORT
from trimtab.ray.cluster.workers.drain_record import DRAIN, DrainRecord
from trimtab.ray.dashboard import nodes

POLL_SECONDS = (1.0, 15.0)
POLL_SHARE_OF_AGE = 1 / 30
PATIENCE_SECONDS = 3
"""Once a drain has begun, we go on without the dashboard only when two requests this far apart fail."""


@dataclass(frozen=True, slots=True)
class Survey:
    busy: bool = False
    error: str = ""


class Liaison:
    """For one pass. Its errors are phrases such as "Ray's dashboard gave no answer (HTTP 401)"."""

    def __init__(self, ctx: ClusterContext, head: Pod) -> None:
        self._work, self._now, self._head = ctx, ctx.observed.now, PodId.of(head)
        self._head_ip = head.status.pod_ip
        self._port = ctx.cluster.head.port("dashboard-port", DASHBOARD_PORT)
        self._token = access.token_location(ctx.cluster)
        self._deliveries: dict[str, str] = {}

    @cached_property
    def survey(self) -> Survey | None:
        """Whether anything at all can be running in the cluster. None until that is known.

        Ray reports tasks late, so this does not ask about one worker. Ray itself is the judge of that:
        a worker that is idle when it is told to drain leaves at once.
        """
        paths = (nodes.A_RUNNING_JOB_PATH, nodes.A_LIVE_ACTOR_PATH)
        results = [self._get(path, nodes.lists_anything) for path in paths]
        known = [answer for answer in results if answer is not None]
        if any(answer.value for answer in known):
            return Survey(busy=True)
        if len(known) < len(results):
            return None
        return Survey(error=next((_complaint(answer) for answer in known if answer.failing_since), ""))

    def has_left(self, pod: Pod, order: DrainRecord) -> bool:
        roll = self._roll_call
        if roll is None or roll.outcome is not Outcome.ANSWERED or roll.at < order.since:
            return False
        # Where Ray's nodes go by other addresses, the head is not listed either, and absence means nothing.
        return self._head_ip in roll.value and pod.status.pod_ip not in roll.value

    def deliver(self, order: DrainRecord) -> str:
        """Sees that Ray gets the order. Returns what has gone wrong with that, if anything."""
        if order.job not in self._deliveries:
            self._deliveries[order.job] = self._deliver(order) or _lasting_failure(self._roll_call)
        return self._deliveries[order.job]

    def job_has_failed(self, order: DrainRecord) -> bool:
        job = self._job(order)
        return job is not None and bool(job.value)

    def _job(self, order: DrainRecord) -> Result | None:
        return self._get(nodes.JOBS_PATH + order.job, nodes.job_has_failed, order.since)

    def _deliver(self, order: DrainRecord) -> str:
        job = self._job(order)
        if job is None or job.http_status != 404:
            return f"the Ray job {order.job} failed" if self.job_has_failed(order) else ""
        # Ray refuses a second job of one id, so a repeat does no harm.
        pods = [pod.name for pod, each in self._orders if each.job == order.job]
        body, why = nodes.drain_job(order.job, pods, order.deadline), f"Ray is to drain {some(pods)}"
        submit = HttpSend(self._head, self._port, nodes.JOBS_PATH, body, why, token=self._token)
        return _lasting_failure(self._ask(submit))

    @cached_property
    def _orders(self) -> list[tuple[Pod, DrainRecord]]:
        workers = (pod for members in self._work.inventory.workers.values() for pod in members)
        return [(pod, order) for pod in workers if (order := DRAIN.read(pod))]

    @cached_property
    def _roll_call(self) -> Result | None:
        latest = max(order.since for _, order in self._orders)
        return self._get(nodes.NODES_PATH, nodes.alive_addresses, latest)

    def _get(self, path: str, digest: Callable[[bytes], object], since: float | None = None) -> Result | None:
        """Most drains are short, so an old one is polled seldom. So is a dashboard that keeps failing."""
        if since is None:
            answer = self._work.observed.results.get(
                HttpGet(self._head, self._port, path, digest, self._token)
            )
            since = answer.failing_since if answer and answer.failing_since else self._now
        shortest, longest = POLL_SECONDS
        every = min(max(shortest, (self._now - since) * POLL_SHARE_OF_AGE), longest)
        return self._ask(HttpGet(self._head, self._port, path, digest, self._token, every=every))

    def _ask(self, ask: Request) -> Result | None:
        self._work.requests.append(ask)
        return self._work.observed.results.get(ask)


def _lasting_failure(answer: Result | None) -> str:
    if answer is None or answer.failing_since is None:
        return ""
    return _complaint(answer) if answer.at >= answer.failing_since + PATIENCE_SECONDS else ""


def _complaint(answer: Result) -> str:
    return f"Ray's dashboard gave no answer ({answer.error})"
