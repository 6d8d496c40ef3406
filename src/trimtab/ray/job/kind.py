"""RayJob, as the engine takes it."""

from functools import partial

import msgspec

from trimtab.model import companions
from trimtab.model.core import SERVICE, Custom
from trimtab.model.meta import Part, View
from trimtab.model.observed import Delegates, Kind, Watch
from trimtab.model.pod import POD
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.cluster.gang.volcano import POD_GROUP
from trimtab.ray.job.planner import plan
from trimtab.ray.job.submitter import SUBMITTER_JOB, SUBMITTER_POD
from trimtab.ray.settings import Settings


class _Placement(Part, frozen=True):
    ray_cluster_name: str = ""


def _cluster_in_use(job: Custom) -> list[str]:
    placement = msgspec.json.decode(job.status, type=_Placement | None)
    return [placement.ray_cluster_name] if placement and placement.ray_cluster_name else []


def _is_head(pod: View) -> bool:
    return pod.metadata.labels.get(labels.NODE_TYPE) in (labels.HEAD, labels.RETIRED_HEAD)


def ray_job_kind(settings: Settings) -> Kind:
    watches = [
        Watch(SUBMITTER_JOB, labels.ORIGIN_NAME, label_names_parent=True),
        Watch(SUBMITTER_POD, labels.ORIGIN_NAME, label_names_parent=True),
        companions.watch(SERVICE),
        companions.watch(POD_GROUP, optional=True),
    ]
    clusters = Delegates(RAY_CLUSTER, [Watch(POD, labels.CLUSTER)], _cluster_in_use, _is_head)
    return Kind(RAY_JOB, watches, partial(plan, settings=settings), clusters, optional=True)
