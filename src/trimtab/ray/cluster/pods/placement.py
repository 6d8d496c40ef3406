"""Keeps new pods off certain nodes, on top of whatever node affinity the user wrote."""

from collections.abc import Iterable

from trimtab.model import Json

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_HIGHEST_WEIGHT = 100


def keep_off(spec: Json, nodes: Iterable[str], *, required: bool = False) -> Json:
    """A pod spec that prefers, or requires, a node other than these. The given spec is not changed."""
    # The API server takes exactly one value in each requirement on a field.
    others = [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in sorted(set(nodes))]
    # A pod that names its node skips the scheduler, and its kubelet would refuse it over a requirement.
    if not others or spec.get("nodeName"):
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
