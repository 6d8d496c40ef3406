"""The parts of the RayCluster API that only add to pods, add objects or refuse a spec.

Each lives in a module of its own, and the planner knows them through this table alone.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from trimtab.model.companions import Companion, watch
from trimtab.model.core import SECRET, SERVICE
from trimtab.model.meta import Resource, View
from trimtab.model.observed import Observed, Watch
from trimtab.model.validation import Problem
from trimtab.ray.cluster import auth, services
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.spec import Cluster


@dataclass(frozen=True, slots=True)
class Feature:
    problems: Callable[[Cluster], Iterable[Problem]] = lambda _: ()
    shape: Callable[[PodDraft], None] = lambda _: None
    companions: Callable[[Cluster, Observed], Iterable[Companion]] = lambda _, __: ()
    watches: Sequence[Watch] = ()
    pruned: Sequence[Resource[View]] = ()
    """Types of companion that go when they are no longer wanted. Running pods may still use the others."""


# In the order in which they shape a pod: those that add containers come before those that equip them.
FEATURES = (
    Feature(services.problems, companions=services.companions, watches=[watch(SERVICE)]),
    Feature(auth.problems, auth.shape, auth.companions, [watch(SECRET)]),
)
