"""Builds every request to a head's dashboard. Building one sends nothing.

Pass a read to `Context.poll`. Put a call that changes Ray (`HttpSend`) into a stage of the plan.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote

from trimtab.model import Pod
from trimtab.planning.requests import HttpGet, HttpSend, PodId, Token
from trimtab.ray.dashboard import jobs, nodes, serve

SUBMIT_TIMEOUT_SECONDS = 30
DEPLOY_TIMEOUT_SECONDS = 60
"""The first Serve config starts Serve's controller and proxy, and Ray answers only after that."""


@dataclass(frozen=True, slots=True)
class Dashboard:
    head: Pod
    port: int
    token: Token | None

    def session(self, every: float | None = None) -> HttpGet:
        """Reads the name of Ray's session, which changes when Ray starts afresh."""
        return self._get(jobs.VERSION_PATH, jobs.session, every)

    def alive_nodes(self, every: float | None = None) -> HttpGet:
        """Reads the addresses of the nodes that Ray holds to be alive."""
        return self._get(nodes.NODES_PATH, nodes.alive_addresses, every)

    def has_running_job(self, every: float | None = None) -> HttpGet:
        return self._get(nodes.A_RUNNING_JOB_PATH, nodes.lists_anything, every)

    def has_live_actor(self, every: float | None = None) -> HttpGet:
        return self._get(nodes.A_LIVE_ACTOR_PATH, nodes.lists_anything, every)

    def job(self, submission_id: str, every: float | None = None) -> HttpGet:
        """Reads a job's status. Ray answers 404 if it has no such job."""
        return self._get(job_path(submission_id), jobs.report, every)

    def applications(self, every: float | None = None) -> HttpGet:
        """Reads the status of the Serve applications that came from a config."""
        return self._get(serve.DECLARED_APPLICATIONS_PATH, serve.report, every)

    def submit(self, body: bytes, why: str, session: str | None = None) -> HttpSend:
        """Submits a job. Ray refuses a second job of one id, so within one session a repeat does no harm."""
        return self._in_session(self._send("POST", jobs.JOBS_PATH, body, why), session)

    def stop(self, submission_id: str, session: str) -> HttpSend:
        call = self._send("POST", f"{job_path(submission_id)}/stop", b"{}", f"job {submission_id} is stopped")
        return self._in_session(call, session)

    def deploy(self, config: bytes, why: str) -> HttpSend:
        """Replaces the Serve config."""
        call = self._send("PUT", serve.APPLICATIONS_PATH, config, why)
        return replace(call, timeout=DEPLOY_TIMEOUT_SECONDS)

    def _in_session(self, call: HttpSend, session: str | None) -> HttpSend:
        if session is None:
            return call
        return replace(call, provided=(self.session(), session), timeout=SUBMIT_TIMEOUT_SECONDS)

    def _get(self, path: str, parse: Callable[[bytes], object], every: float | None) -> HttpGet:
        return HttpGet(PodId.of(self.head), self.port, path, parse, self.token, every=every)

    def _send(self, method: str, path: str, body: bytes, why: str) -> HttpSend:
        return HttpSend(PodId.of(self.head), self.port, path, body, why, method, self.token)


def job_path(submission_id: str) -> str:
    """The id is a user's text, and must stay one segment of the path even if it is `..`."""
    return jobs.JOBS_PATH + quote(submission_id, safe="").replace(".", "%2E")
