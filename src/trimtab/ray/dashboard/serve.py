"""Ray Serve's routes, and how to parse their replies."""

import re
from itertools import islice
from typing import TypeVar

import msgspec
from msgspec import Struct

from trimtab.model import clean
from trimtab.ray.api.service import ApplicationStatus, DeploymentStatus

APPLICATIONS_PATH = "/api/serve/applications/"
DECLARED_APPLICATIONS_PATH = f"{APPLICATIONS_PATH}?api_type=declarative"
METRICS_PATH = "/metrics"
METRICS_LAG_SECONDS = 10
"""How often Ray's processes report to the agent that serves them."""

T = TypeVar("T")

MAX_IN_STATUS = 100
_MESSAGE_LIMIT = 600
_FRAME = re.compile(r'^  File ".*(?:\n    .*)*', re.MULTILINE)
_PYDANTIC_ASIDE = re.compile(r" \[type=\w+, input_value=.*|For further information visit https://errors\S+")
_ONGOING = re.compile(
    rb"^ray_serve_(?:replica_processing_queries|num_ongoing_(?:http|grpc)_requests)(?:\{.*\})? ([\d.e+]+)$",
    re.MULTILINE,
)


class Application(Struct, frozen=True):
    status: str
    message: str = ""
    deployments: dict[str, DeploymentStatus] = {}

    @property
    def complaint(self) -> str:
        """The most useful message. A failed deployment's own says more than the application's."""
        failed = (each for each in self.deployments.values() if each.status in ("DEPLOY_FAILED", "UNHEALTHY"))
        waiting = (each.message for each in self.deployments.values())
        return next(filter(None, (*(each.message for each in failed), self.message, *waiting)), "")


class ServeReport(Struct, frozen=True):
    applications: dict[str, Application] = {}
    target_capacity: float | None = None

    def for_status(self) -> dict[str, ApplicationStatus]:
        return {
            name: ApplicationStatus(each.status, each.message, _limited(each.deployments))
            for name, each in _limited(self.applications).items()
        }


def report(body: bytes) -> ServeReport:
    found = msgspec.json.decode(body, type=ServeReport)
    applications = {}
    for name, app in found.applications.items():
        deployments = {
            key: DeploymentStatus(clean(each.status, 40), gist(each.message))
            for key, each in app.deployments.items()
        }
        applications[name or "default"] = Application(clean(app.status, 40), gist(app.message), deployments)
    return ServeReport(applications, found.target_capacity)


def gist(message: str) -> str:
    """Shortens Ray's message. Traceback frames and pydantic's copy of its input go: they may hold secrets."""
    *framed, ending = _FRAME.split(_PYDANTIC_ASIDE.sub("", message[-20_000:]))
    if not framed:
        return _both_ends(ending)
    # What is still indented is the output of a program, such as pip, whose last line says what failed.
    lines = ending.strip().splitlines()
    kept = [*(line for line in lines[:-1] if not line.startswith("    ")), *lines[-1:]]
    opening = clean(message.lstrip().partition("\n")[0].partition("Traceback")[0], 200)
    return f"{opening} {_both_ends(' '.join(kept))}".strip()


def ongoing_requests(body: bytes) -> int:
    """Counts the requests in flight at proxies and at replicas, so one request may count twice.

    A proxy reports only when a request starts or ends, and Ray soon forgets that. Replicas keep reporting.
    """
    return round(sum(map(float, _ONGOING.findall(body))))


def _both_ends(text: str) -> str:
    text, half = clean(text, len(text)), _MESSAGE_LIMIT // 2
    return text if len(text) <= _MESSAGE_LIMIT else f"{text[: half - 1]}…{text[-half:]}"


def _limited(by_name: dict[str, T]) -> dict[str, T]:
    return {clean(name, 200): each for name, each in islice(by_name.items(), MAX_IN_STATUS)}
