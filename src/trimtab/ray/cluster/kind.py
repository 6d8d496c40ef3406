"""RayCluster, as the engine takes it."""

from functools import partial

from trimtab.model.observed import Kind, Watch
from trimtab.model.pod import POD
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.features import FEATURES
from trimtab.ray.cluster.planner import plan
from trimtab.ray.settings import Settings


def ray_cluster_kind(settings: Settings) -> Kind:
    pods = Watch(POD, labels.CLUSTER, label_names_parent=True)
    watches = [pods, *(watch for feature in FEATURES for watch in feature.watches)]
    return Kind(RAY_CLUSTER, watches, partial(plan, settings=settings))
