"""Keeps new pods off certain nodes, on top of whatever node affinity the user wrote."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated

import msgspec
from msgspec import Meta, field

from trimtab.health import gpu
from trimtab.model import POD, Json, Node, Part
from trimtab.model.pod import Devices
from trimtab.planning import Annotation, json_state
from trimtab.planning.plan import Action, Create
from trimtab.ray.cluster.context import ClusterContext

MOST_NODES = 8
"""How many nodes a record holds."""
MOST_BAD_GPU_NODES = 32
WHY_LIMIT = 600
KARPENTER_LABEL = "karpenter.sh/nodepool"

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_HIGHEST_WEIGHT = 100

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
# Anyone who may edit an object may have written its record, and a bad name would make its pods invalid.
NodeName = Annotated[str, Meta(max_length=253, pattern=rf"\A{_DNS_LABEL}(\.{_DNS_LABEL})*\Z")]
Why = Annotated[str, Meta(max_length=WHY_LIMIT)]


class AvoidedNode(Part, frozen=True):
    node: NodeName
    why: Why


AVOIDED_NODES: Annotation[tuple[AvoidedNode, ...]] = json_state(
    "trimtab/avoided-nodes",
    Annotated[tuple[AvoidedNode, ...], Meta(max_length=MOST_NODES)],
    (),
    "RayJob, RayCluster",
    "The nodes that ended a job's earlier attempts, and why. New pods prefer other nodes.",
)


def steer_new_pods(ctx: ClusterContext) -> None:
    """Has this pass's new pods prefer nodes that ended no earlier attempt, and have no bad GPU."""
    steering = _Steering(ctx)
    ctx.new_head = [steering.applied_to(stage) for stage in ctx.new_head]
    ctx.new_workers = steering.applied_to(ctx.new_workers)


def can_keep_off(nodes: Mapping[str, Node] | None) -> bool:
    """False where `keep_off` could strand a pod: Karpenter starts no node for one that names a node."""
    return nodes is not None and not any(KARPENTER_LABEL in node.metadata.labels for node in nodes.values())


def keep_off(spec: Json, nodes: Iterable[str], *, required: bool = False) -> Json:
    """A pod spec that prefers, or requires, a node other than these. The given spec is not changed."""
    # The API server takes exactly one value in each requirement on a field.
    others = [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in sorted(set(nodes))]
    # A pod that names its node skips the scheduler, and its kubelet would refuse it over a requirement.
    if not others or spec.get("nodeName") or not _has_legible_affinity(spec):
        return spec
    affinity = spec.get("affinity") or {}
    own = affinity.get("nodeAffinity") or {}
    if required:
        added: Json = {_REQUIRED: {"nodeSelectorTerms": _narrowed(own.get(_REQUIRED) or {}, others)}}
    else:
        preference = {"weight": _HIGHEST_WEIGHT, "preference": {"matchFields": others}}
        added = {_PREFERRED: [*(own.get(_PREFERRED) or ()), preference]}
    return spec | {"affinity": affinity | {"nodeAffinity": own | added}}


def _narrowed(selector: Json, requirements: list[Json]) -> list[Json]:
    """A node need only match one term, so each term gets the requirements."""
    terms = selector.get("nodeSelectorTerms")
    if not terms:
        return [{"matchFields": requirements}]
    return [
        term | {"matchFields": [*(term.get("matchFields") or ()), *requirements]}
        # An empty term matches no node. With our requirements it would match nearly all of them.
        if term.get("matchExpressions") or term.get("matchFields")
        else term
        for term in terms
    ]


class _Term(Part, frozen=True):
    match_fields: list[Json] | None = None


class _Selector(Part, frozen=True):
    node_selector_terms: list[_Term] | None = None


class _NodeAffinity(Part, frozen=True):
    required: _Selector | None = field(default=None, name=_REQUIRED)
    preferred: list[Json] | None = field(default=None, name=_PREFERRED)


class _Affinity(Part, frozen=True):
    node_affinity: _NodeAffinity | None = None


def _has_legible_affinity(spec: Json) -> bool:
    """One of the wrong shape is left for the API server, whose refusal names the field."""
    try:
        msgspec.convert(spec.get("affinity"), _Affinity | None)
    except msgspec.ValidationError:
        return False
    return True


def _asks_for_gpu(spec: Json) -> bool:
    try:
        return any(
            msgspec.convert(each.get("resources") or {}, Devices).has_gpu for each in spec["containers"]
        )
    except msgspec.ValidationError:
        return False


class _Steering:
    """Goes through the Nodes only if a new pod needs it, and only once."""

    def __init__(self, ctx: ClusterContext) -> None:
        self._ctx, self._nodes = ctx, ctx.observed.nodes or {}

    def applied_to(self, stage: Sequence[Action]) -> list[Action]:
        return [
            self._steered(each) if isinstance(each, Create) and each.resource == POD else each
            for each in stage
        ]

    def _steered(self, create: Create) -> Create:
        spec = create.body["spec"]
        names = [*self._ended_an_attempt, *(self._with_bad_gpu if _asks_for_gpu(spec) else ())]
        if not names or not self._is_safe:
            return create
        return replace(create, body=create.body | {"spec": keep_off(spec, names)})

    @cached_property
    def _is_safe(self) -> bool:
        return can_keep_off(self._ctx.observed.nodes)

    @cached_property
    def _ended_an_attempt(self) -> list[str]:
        return [each.node for each in AVOIDED_NODES.read(self._ctx.subject) if each.node in self._nodes]

    @cached_property
    def _with_bad_gpu(self) -> list[str]:
        """Those under the cluster's own pods come first. The scheduler skips a cordoned one anyway."""
        own = (fault.node for fault in gpu.faults_of(self._ctx.inventory.pods, self._nodes).values())
        open_nodes = (node for node in self._nodes.values() if not node.spec.unschedulable)
        others = sorted(node.name for node in open_nodes if gpu.node_signal(node))
        return list(dict.fromkeys((*own, *others)))[:MOST_BAD_GPU_NODES]
