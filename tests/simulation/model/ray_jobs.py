"""Ray's job API. The entrypoint `work SECONDS EXIT_CODE` does as it says.

Any other acts on the pods that it names: a job whose id starts with `LOST` has the GCS mark those dead that
the head cannot reach, and the rest drain them.
"""

import asyncio
import shlex
from dataclasses import dataclass
from urllib.parse import unquote

from msgspec.json import decode

from tests.simulation.model.kubelets import Session
from tests.simulation.model.loop import EPOCH, later, now
from tests.simulation.model.ray import alive_members
from tests.simulation.model.storage import name_of
from trimtab.engine.polling.dialer import BadReply

JOB_START_SECONDS, PROBE_SECONDS = 3, 1
ENDED = ("SUCCEEDED", "FAILED", "STOPPED")
LOST = "trimtab-lost-"
DRAIN_CONTAINER = "drain"
MALFORMED = "malformed"
"""An entrypoint that Ray refuses."""


@dataclass(slots=True, eq=False)
class Run:
    """The truth about one execution of an entrypoint."""

    submission_id: str
    session: Session
    began_at: float
    status: str = "PENDING"
    ended_at: float | None = None
    entrypoint: str | None = None
    """Unknown for a run that was loaded from a snapshot."""

    @property
    def goes_on(self):
        return self.session.alive and self.status not in ENDED

    def move_to(self, status):
        if self.goes_on:
            self.status, self.ended_at = status, now() if status in ENDED else None


class JobApi:
    def __init__(self, kubelets):
        self.runs = []
        self.on_run = []
        """Observers, each called with a new Run."""
        self.code_for_a_repeat = 500
        """Ray refuses an id that is in use with this or with 400, by version."""
        self._kubelets = kubelets

    def __call__(self, head, call):
        jobs = head.session.jobs
        match call.method, *map(unquote, call.path.split("/")[1:]):
            case "GET", "api", "version":
                return {"ray_commit": "0", "session_name": head.session.name}
            case "POST", "api", "jobs", "":
                return self._submit(head, decode(call.body))
            case "GET", "api", "jobs", job_id if job_id in jobs:
                return _details(jobs[job_id])
            case "POST", "api", "jobs", job_id, "stop" if job_id in jobs:
                went_on = jobs[job_id].goes_on
                jobs[job_id].move_to("STOPPED")
                return {"stopped": went_on}
        return None

    async def drain_directly(self, container, spec):
        """A pod that needs only the GCS. With a deadline it drains workers, and without one it waits."""
        await asyncio.sleep(JOB_START_SECONDS)
        _python, _flag, _program, *arguments = shlex.split(spec["args"][0])
        named = [each for each in self._kubelets.containers.values() if name_of(each.pod) in arguments]
        while alive := [each for each in named if each.in_ray]:
            if not container.machine.cable or not all(each.head.listens for each in alive):
                return 1, "the GCS cannot be reached"
            if arguments[0].isdecimal():
                for each in alive:
                    self._kubelets.drain(each)
                break
            await asyncio.sleep(2)
        return 0, ""

    def _submit(self, head, job):
        job_id, code = job["submission_id"], self.code_for_a_repeat
        if job["entrypoint"] == MALFORMED:
            raise BadReply("HTTP 400", 400, "Traceback:\nValueError: the request is malformed")
        if job_id in head.session.jobs:
            raise BadReply(
                f"HTTP {code}", code, f"ValueError: Job with submission_id {job_id} already exists."
            )
        run = head.session.jobs[job_id] = Run(job_id, head.session, now(), entrypoint=job["entrypoint"])
        self.runs.append(run)
        self._execute(run, shlex.split(job["entrypoint"]))
        for observe in self.on_run:
            observe(run)
        return {"submission_id": job_id}

    def _execute(self, run, words):
        if words[0] == "work":
            later(JOB_START_SECONDS, run.move_to, "RUNNING")
            later(JOB_START_SECONDS + int(words[1]), run.move_to, "FAILED" if int(words[2]) else "SUCCEEDED")
            return
        run.move_to("SUCCEEDED")
        lost = run.submission_id.startswith(LOST)
        for container in alive_members(self._kubelets.containers, run.session.head):
            if name_of(container.pod) in words and lost:
                later(JOB_START_SECONDS + PROBE_SECONDS, self._kubelets.give_up_if_unreachable, container)
            elif name_of(container.pod) in words:
                later(JOB_START_SECONDS, self._kubelets.drain, container)


def submission_in(call):
    """The id of the job that a call submits, and the words of its entrypoint. Empty for any other call."""
    if (call.method, call.path) != ("POST", "/api/jobs/"):
        return "", []
    job = decode(call.body)
    return job["submission_id"], shlex.split(job["entrypoint"])


def _details(run):
    times = {"start_time": run.began_at, "end_time": run.ended_at}
    milliseconds = {name: moment and int((EPOCH + moment) * 1000) for name, moment in times.items()}
    submission = {"submission_id": run.submission_id, "entrypoint": run.entrypoint}
    return {"status": run.status, "message": f"The job is {run.status}.", **submission, **milliseconds}
