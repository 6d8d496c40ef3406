"""Ray Serve's routes, and how to read their answers."""

import re
from itertools import islice

import msgspec
from msgspec import Struct

from trimtab.model.meta import Json
from trimtab.model.text import clean

APPLICATIONS_PATH = "/api/serve/applications/"
DECLARED_APPLICATIONS_PATH = f"{APPLICATIONS_PATH}?api_type=declarative"
METRICS_PATH = "/metrics"
METRICS_LAG_SECONDS = 10
"""How often Ray's processes report to the agent that serves them."""

MAX_IN_STATUS = 100
_MESSAGE_LIMIT = 600
_FRAME = re.compile(r'^  File ".*(?:\n    .*)*', re.MULTILINE)
_PYDANTIC_ASIDE = re.compile(r" \[type=\w+, input_value=.*|For further information visit https://errors\S+")
_ONGOING = re.compile(
    rb"^ray_serve_(?:replica_processing_queries|num_ongoing_(?:http|grpc)_requests)(?:\{.*\})? ([\d.e+]+)$",
    re.MULTILINE,
)


class Deployment(Struct, frozen=True):
    status: str
    message: str = ""


class Application(Struct, frozen=True):
    status: str
    message: str = ""
    deployments: dict[str, Deployment] = {}

    @property
    def complaint(self) -> str:
        """A deployment's own message says more than the application's list of those that failed."""
        failed = (each for each in self.deployments.values() if each.status in ("DEPLOY_FAILED", "UNHEALTHY"))
        waiting = (each.message for each in self.deployments.values())
        return next(filter(None, (*(each.message for each in failed), self.message, *waiting)), "")


class Report(Struct, frozen=True):
    applications: dict[str, Application] = {}
    target_capacity: float | None = None

    def for_status(self) -> Json:
        return {
            clean(name, 200): _entry(each) | _deployments(each)
            for name, each in islice(self.applications.items(), MAX_IN_STATUS)
        }


def report(body: bytes) -> Report:
    found = msgspec.json.decode(body, type=Report)
    applications = {
        name or "default": Application(
            clean(each.status, 40),
            gist(each.message),
            {
                key: Deployment(clean(its.status, 40), gist(its.message))
                for key, its in each.deployments.items()
            },
        )
        for name, each in found.applications.items()
    }
    return Report(applications, found.target_capacity)


def gist(message: str) -> str:
    """Without a traceback's frames and pydantic's copy of its input: they are long, and may quote secrets."""
    *framed, ending = _FRAME.split(_PYDANTIC_ASIDE.sub("", message[-20_000:]))
    if not framed:
        return _both_ends(ending)
    # What is still indented is the output of a program, such as pip, whose last line is its verdict.
    lines = ending.strip().splitlines()
    kept = [*(line for line in lines[:-1] if not line.startswith("    ")), *lines[-1:]]
    opening = clean(message.lstrip().partition("\n")[0].partition("Traceback")[0], 200)
    return f"{opening} {_both_ends(' '.join(kept))}".strip()


def ongoing_requests(body: bytes) -> int:
    """At proxies and at replicas, so one request may count twice.

    A proxy reports only when a request starts or ends, and Ray soon forgets that. Replicas keep reporting.
    """
    return round(sum(map(float, _ONGOING.findall(body))))


def _both_ends(text: str) -> str:
    text, half = clean(text, len(text)), _MESSAGE_LIMIT // 2
    return text if len(text) <= _MESSAGE_LIMIT else f"{text[: half - 1]}…{text[-half:]}"


def _entry(found: Application | Deployment) -> Json:
    return {"status": found.status} | ({"message": found.message} if found.message else {})


def _deployments(application: Application) -> Json:
    some = islice(application.deployments.items(), MAX_IN_STATUS)
    entries = {clean(name, 200): _entry(each) for name, each in some}
    return {"serveDeploymentStatuses": entries} if entries else {}
