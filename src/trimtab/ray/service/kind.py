"""RayService, as the engine takes it."""

from functools import partial

from trimtab.model import companions
from trimtab.model.core import SECRET, SERVICE
from trimtab.model.observed import Delegates, Kind, Watch
from trimtab.model.pod import POD
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.service import RAY_SERVICE
from trimtab.ray.service.clusters import TOKEN
from trimtab.ray.service.gateway import GATEWAY, HTTP_ROUTE
from trimtab.ray.service.planner import plan
from trimtab.ray.service.services import ENDPOINT_SLICE
from trimtab.ray.settings import Settings


def ray_service_kind(settings: Settings) -> Kind:
    slices = Watch(ENDPOINT_SLICE, labels.ORIGIN_NAME, label_names_parent=True, optional=True)
    watches = [
        companions.watch(SERVICE),
        companions.watch(GATEWAY, optional=True),
        companions.watch(HTTP_ROUTE, optional=True),
        Watch(TOKEN, labels.ORIGIN_NAME, label_names_parent=True),
        slices,
    ]
    clusters = Delegates(RAY_CLUSTER, [Watch(POD, labels.CLUSTER), Watch(SECRET, labels.CLUSTER), slices])
    return Kind(RAY_SERVICE, watches, partial(plan, settings=settings), clusters, optional=True)
