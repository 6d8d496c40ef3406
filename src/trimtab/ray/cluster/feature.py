"""How a part of the RayCluster API plugs into the planner."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from trimtab.model import Problem, Resource, View
from trimtab.planning import Dependent, Observed, Watch
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.spec import Cluster


@dataclass(frozen=True, slots=True, kw_only=True)
class Feature:
    problems: Callable[[Cluster], Iterable[Problem]] = lambda _: ()
    shape: Callable[[PodDraft], None] = lambda _: None
    dependents: Callable[[Cluster, Observed], Iterable[Dependent]] = lambda _, __: ()
    prepare: Callable[[ClusterContext], None] = lambda _: None
    """Runs before the pods are planned. It may add actions and conditions, or make new pods wait."""
    watches: Sequence[Watch] = ()
    pruned: Sequence[Resource[View]] = ()
    """Types of dependent that go when they are no longer wanted. Running pods may still use the others.
    These are watched too, wherever their API is installed."""
