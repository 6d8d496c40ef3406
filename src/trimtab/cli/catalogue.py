"""The kinds that the commands know. A new kind needs one line in `catalogue`."""

from collections.abc import Callable
from dataclasses import dataclass

from trimtab.model.meta import Json
from trimtab.model.observed import Kind
from trimtab.ray.api import cluster, job, service
from trimtab.ray.cluster.kind import ray_cluster_kind
from trimtab.ray.cronjob.planner import ray_cron_job_kind
from trimtab.ray.job.kind import ray_job_kind
from trimtab.ray.job.spec import phase_in
from trimtab.ray.service.kind import ray_service_kind
from trimtab.ray.settings import Settings


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    progress: Callable[[Json], str]
    """A word or two from a stored status."""
    crd: Callable[[], Json] = dict


def _workers(status: Json) -> str:
    return f"{status.get('readyWorkerReplicas', 0)}/{status.get('desiredWorkerReplicas', 0)} workers"


def _phase(status: Json) -> str:
    return phase_in(status) or "New"


def _last_run(status: Json) -> str:
    return f"last {status.get('lastScheduleTime', 'never')}"


def _endpoints(status: Json) -> str:
    return f"{status.get('numServeEndpoints', 0)} endpoints"


def catalogue(settings: Settings) -> list[Entry]:
    return [
        Entry(ray_cluster_kind(settings), _workers, cluster.crd),
        Entry(ray_job_kind(settings), _phase, job.job_crd),
        Entry(ray_cron_job_kind(settings), _last_run, job.cron_job_crd),
        Entry(ray_service_kind(settings), _endpoints, service.crd),
    ]


KINDS = catalogue(Settings())


def kind_named(name: str) -> Kind | None:
    """By any name that kubectl takes: the kind or its plural, in any case, with or without the group."""
    for entry in KINDS:
        resource = entry.kind.resource
        if name.lower().removesuffix(f".{resource.group}") in (resource.kind.lower(), resource.plural):
            return entry.kind
    return None
