"""Batch schedulers, which place a cluster's pods all together or not at all. The operator uses one."""

from collections.abc import Mapping

from trimtab.planning.dependents import watch
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.features.gang import kai, plugins, volcano, yunikorn
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.settings import BatchScheduler

_SCHEDULERS: Mapping[BatchScheduler | None, Feature] = {
    None: Feature(),
    BatchScheduler.VOLCANO: volcano.FEATURE,
    BatchScheduler.YUNIKORN: yunikorn.FEATURE,
    BatchScheduler.KAI: kai.FEATURE,
    BatchScheduler.PLUGINS: plugins.FEATURE,
}
_POD_GROUPS = (volcano.POD_GROUP, plugins.POD_GROUP)


def _chosen(cluster: Cluster) -> Feature:
    return _SCHEDULERS[cluster.settings.batch_scheduler]


FEATURE = Feature(
    problems=lambda cluster: _chosen(cluster).problems(cluster),
    shape=lambda pod: _chosen(pod.cluster).shape(pod),
    # A suspended cluster has no PodGroup, which would keep its share of the queue.
    dependents=lambda cluster, observed: (
        () if cluster.spec.suspend else _chosen(cluster).dependents(cluster, observed)
    ),
    watches=[watch(resource, optional=True) for resource in _POD_GROUPS],
    pruned=_POD_GROUPS,
)
