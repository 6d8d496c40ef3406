"""Runs in the submitter's container: hands one job to Ray, at most once, and prints its log until it ends.

It may be restarted at any point. It needs only Ray, and Python 3.8. It travels in a variable, so it has no
dollar sign, which Kubernetes would expand.
"""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import json
import logging
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

FINAL = 3
"""The exit code that tells the Job that another pod would fare no better."""
PATIENCE_SECONDS = 300
POLL_SECONDS = 3
LAST_LINES_SECONDS = 60
LAST_LINES_TRIES = 3
TERMINATION_LOG = Path("/dev/termination-log")


class Hopeless(Exception):
    pass


class Ray:
    def __init__(self, job: dict[str, Any]) -> None:
        # Either of these would overrule the address that we give.
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
            os.environ.pop(name, None)
        self._connect = importlib.import_module("ray.job_submission").JobSubmissionClient
        self._job, self._client = job, None

    @property
    def client(self) -> Any:
        self._client = self._client or self._connect("http://" + os.environ["RAY_DASHBOARD_ADDRESS"])
        return self._client

    def _get(self, path: str) -> dict[str, Any]:
        # Ray's client has no public way to read the session, nor to tell a 404 from other errors.
        reply = self.client._do_request("GET", path, timeout=20)
        if reply.status_code == 404:
            return {}
        reply.raise_for_status()
        return dict(reply.json())

    def session(self) -> str:
        return str(self._get("/api/version").get("session_name", ""))

    def status(self) -> str:
        """Empty if Ray has no such job."""
        return str(self._get("/api/jobs/" + quote(self._job["submission_id"], safe="")).get("status", ""))

    def submit(self) -> None:
        if not self._job["entrypoint"].strip():  # Ray would run nothing, and call that a success.
            raise Hopeless("spec.entrypoint is empty.")
        try:
            # Through the client, since it uploads a working_dir that is a folder of this container.
            self.client.submit_job(**json.loads(json.dumps(self._job)))
        except (FileNotFoundError, PermissionError) as error:
            raise Hopeless(f"The runtime environment cannot be read: {last_line(error)}") from error
        except OSError:
            raise
        except Exception as error:
            refused = isinstance(error, (ValueError, TypeError)) or "status code 400" in str(error)
            if not refused:
                raise
            if not self.status():
                raise Hopeless(f"Ray refused the job: {last_line(error)}") from error


class Log:
    """Follows the job's log in the background. Ray sends it whole each time, so repeats are dropped."""

    def __init__(self, ray: Ray, job_id: str) -> None:
        self._ray, self._job_id, self._printed = ray, job_id, 0
        self._thread: threading.Thread | None = None
        self._closed_by_ray = False

    def follow(self, seconds: float) -> None:
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._stream, daemon=True)
            self._thread.start()
        self._thread.join(seconds)

    def finish(self) -> None:
        """Waits for the last lines, which are the ones that say why a job failed."""
        deadline = time.monotonic() + LAST_LINES_SECONDS
        # Ray may close a stream on seeing the end, just short of them. One that begins after it is whole.
        if self._thread is not None:
            self._thread.join(LAST_LINES_SECONDS)
        self._closed_by_ray = False
        for _ in range(LAST_LINES_TRIES):
            if not self._closed_by_ray:
                self.follow(max(deadline - time.monotonic(), 0))

    def _stream(self) -> None:
        self._closed_by_ray = False
        try:
            asyncio.run(self._copy())
            self._closed_by_ray = True
        except Exception as error:
            say(f"The log's stream broke ({type(error).__name__}). Attaching again.")
        time.sleep(0.5)

    async def _copy(self) -> None:
        received = 0
        async for text in self._ray.client.tail_job_logs(self._job_id):
            print(text[max(self._printed - received, 0) :], end="", flush=True)
            received += len(text)
            self._printed = max(self._printed, received)


def say(text: str) -> None:
    print(f"trimtab: {text}", file=sys.stderr, flush=True)


def last_line(error: Exception) -> str:
    """Ray's errors quote a traceback."""
    return str(error).strip().rstrip(".").strip().rpartition("\n")[2] or type(error).__name__


def permitted_session() -> str:
    """Beside the head, this waits until the operator has put the session on record."""
    while "TRIMTAB_SESSION" not in os.environ:
        for line in Path(os.environ["TRIMTAB_SESSION_FILE"]).read_text().splitlines():
            name, _, value = line.partition("=")
            if name == "trimtab/session":
                return str(json.loads(value))
        time.sleep(0.5)
    return os.environ["TRIMTAB_SESSION"]


def run(ray: Ray, job_id: str, session: str) -> str:
    """Returns how the job ended."""
    log, seen, heard_at = Log(ray, job_id), False, time.monotonic()
    while True:
        try:
            status = ray.status()
            if not status:
                if seen or ray.session() != session:
                    raise Hopeless("The head was lost, or the job was deleted. It is not submitted again.")
                ray.submit()
                say(f"Submitted job {job_id}.")
        except Hopeless:
            raise
        except Exception as error:
            if time.monotonic() - heard_at > PATIENCE_SECONDS:
                raise Hopeless(f"Ray's dashboard keeps failing: {last_line(error)}") from error
            say(f"Waiting for Ray's dashboard: {last_line(error)}")
            time.sleep(POLL_SECONDS)
            continue
        seen, heard_at = True, time.monotonic()
        if status in ("SUCCEEDED", "FAILED", "STOPPED"):
            log.finish()
            return status
        log.follow(POLL_SECONDS)


def main() -> int:
    """The job's own failure is not ours: a failed submitter pod would only be started again."""
    # As a container's first process, we have no default handler.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
    job, session = json.loads(os.environ["TRIMTAB_JOB"]), permitted_session()
    try:
        say(f"Job {job['submission_id']} has ended: {run(Ray(job), job['submission_id'], session)}.")
    except Hopeless as error:
        say(str(error))
        with contextlib.suppress(OSError):
            TERMINATION_LOG.write_text(str(error)[:1000])
        return FINAL
    return 0


if __name__ == "__main__":
    logging.disable(logging.INFO)  # The client's chatter would pass for the job's.
    sys.exit(main())
