"""How a part of the RayCluster API plugs into the planner."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trimtab.model.companions import Companion
from trimtab.model.meta import Resource, View
from trimtab.model.observed import Observed, Watch
from trimtab.model.validation import Problem
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.spec import Cluster

if TYPE_CHECKING:
    from trimtab.ray.cluster.work import Work


@dataclass(frozen=True, slots=True, kw_only=True)
class Feature:
    problems: Callable[[Cluster], Iterable[Problem]] = lambda _: ()
    shape: Callable[[PodDraft], None] = lambda _: None
    companions: Callable[[Cluster, Observed], Iterable[Companion]] = lambda _, __: ()
    prepare: Callable[["Work"], None] = lambda _: None
    """Runs before the pods are planned. It may add actions and conditions, or make new pods wait."""
    watches: Sequence[Watch] = ()
    pruned: Sequence[Resource[View]] = ()
    """Types of companion that go when they are no longer wanted. Running pods may still use the others."""
