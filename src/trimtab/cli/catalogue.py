"""The kinds that the commands know. A new kind needs one line in its family's catalogue."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import typer

from trimtab.install.family import Family
from trimtab.model.core import Custom
from trimtab.model.meta import Json
from trimtab.numaflow import settings as numaflow
from trimtab.numaflow.api import crds
from trimtab.numaflow.kinds import numaflow_kinds
from trimtab.planning.kind import Gauge, Kind
from trimtab.ray import metrics
from trimtab.ray.api import cluster, job, service
from trimtab.ray.cluster.planner import ray_cluster_kind
from trimtab.ray.cronjob.planner import ray_cron_job_kind
from trimtab.ray.job.planner import ray_job_kind
from trimtab.ray.job.spec import phase_in
from trimtab.ray.service.planner import ray_service_kind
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


def _rollout_phase(status: Json) -> str:
    return str(status.get("upgradeInProgress") or status.get("phase", "New"))


def catalogue(settings: Settings) -> list[Entry]:
    def measured(kind: Kind, by: Callable[[Custom], Iterable[Gauge]]) -> Kind:
        return replace(kind, gauges=by) if settings.kuberay_metrics else kind

    return [
        Entry(measured(ray_cluster_kind(settings), metrics.of_cluster), _workers, cluster.crd),
        Entry(measured(ray_job_kind(settings), metrics.of_job), _phase, job.job_crd),
        Entry(ray_cron_job_kind(settings), _last_run, job.cron_job_crd),
        Entry(measured(ray_service_kind(settings), metrics.of_service), _endpoints, service.crd),
    ]


def numaflow_catalogue(settings: numaflow.Settings) -> list[Entry]:
    return [
        Entry(kind, _rollout_phase, partial(crds.crd, kind.resource)) for kind in numaflow_kinds(settings)
    ]


Workloads = Annotated[str, typer.Option(help=f"The families of kinds, with commas: {', '.join(Family)}.")]

BY_FAMILY = {Family.RAY: catalogue(Settings()), Family.NUMAFLOW: numaflow_catalogue(numaflow.Settings())}
KINDS = BY_FAMILY[Family.RAY]
EVERY_KIND = [entry for entries in BY_FAMILY.values() for entry in entries]


def families(text: str) -> list[Family]:
    names = {name.strip().lower() for name in text.split(",")} - {""}
    if not names or not names <= set(Family):
        raise typer.BadParameter(f"{text!r} is not a list of {', '.join(Family)}", param_hint="--workloads")
    return [family for family in Family if family in names]


def kind_named(name: str) -> Kind | None:
    """By any name that kubectl takes: the kind or its plural, in any case, with or without the group."""
    for entry in EVERY_KIND:
        resource = entry.kind.resource
        if name.lower().removesuffix(f".{resource.group}") in (resource.kind.lower(), resource.plural):
            return entry.kind
    return None
