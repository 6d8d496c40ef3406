"""Children with fixed names, such as a Service or a Role, and the writes that bring them about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.model.conditions import Cause
from trimtab.model.core import Custom
from trimtab.model.digest import fingerprint
from trimtab.model.meta import Json, Resource, View
from trimtab.model.observed import Observed, Watch
from trimtab.model.plan import Change, Create, Delete, Patch

MANAGED_LABEL = "trimtab/managed"
"""Lets us watch our companions without fetching every Service and Secret in the cluster."""
HASH_ANNOTATION = "trimtab/hash"


@dataclass(frozen=True, slots=True)
class Companion:
    resource: Resource[View]
    name: str
    content: Json
    """Everything but `apiVersion`, `kind` and `metadata`. On an update, a None removes its field."""
    why: str
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    updatable: bool = False
    """Follow edits of the spec. Otherwise it is made once and left alone."""
    needed_by_pods: bool = True


def watch(resource: Resource[View], optional: bool = False) -> Watch:
    return Watch(resource, MANAGED_LABEL, optional=optional)


def converge(observed: Observed, kind: Resource[Custom], wanted: Sequence[Companion]) -> Iterator[Change]:
    for companion in wanted:
        resource, why, blocking = companion.resource, companion.why, companion.needed_by_pods
        if resource in observed.unavailable:
            continue
        existing = next((each for each in observed.owned(resource) if each.name == companion.name), None)
        if existing is None:
            body = _body(companion, kind, observed.subject)
            yield Create(resource=resource, body=body, noun=resource.kind, why=why, blocking=blocking)
        elif companion.updatable and existing.metadata.annotations.get(HASH_ANNOTATION) != _hash(companion):
            changes = {"metadata": _marks(companion), **companion.content}
            yield Patch(
                resource=resource,
                target=existing,
                changes=changes,
                noun=resource.kind,
                why="the spec changed",
                blocking=False,
            )


def prune(
    existing: Sequence[View], resource: Resource[View], wanted: Sequence[Companion]
) -> Iterator[Delete]:
    names = {companion.name for companion in wanted if companion.resource == resource}
    for child in existing:
        if child.name not in names and not child.terminating:
            why = "the spec no longer asks for it"
            yield Delete(resource=resource, target=child, noun=resource.kind, why=why, blocking=False)


def missing_api(observed: Observed, companion: Companion) -> Cause:
    absence = observed.unavailable[companion.resource]
    summary = f"Cannot make {companion.resource.kind} {companion.name}. {absence}"
    return Cause("ApiUnavailable", summary, "Install or grant that API, or stop asking for it in the spec.")


def _hash(companion: Companion) -> str:
    return fingerprint(companion.content, companion.labels, companion.annotations)


def _marks(companion: Companion) -> Json:
    stamp = {HASH_ANNOTATION: _hash(companion)} if companion.updatable else {}
    return {
        "labels": {**companion.labels, MANAGED_LABEL: "true"},
        "annotations": {**companion.annotations, **stamp},
    }


def _body(companion: Companion, kind: Resource[Custom], owner: Custom) -> Json:
    identity = {
        "name": companion.name,
        "namespace": owner.metadata.namespace,
        "ownerReferences": [kind.owner_reference(owner)],
    }
    return {
        "apiVersion": companion.resource.api_version,
        "kind": companion.resource.kind,
        **companion.content,
        "metadata": identity | _marks(companion),
    }
