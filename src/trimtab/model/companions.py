"""Children with fixed names, such as a Service or a Role, and the writes that bring them about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from trimtab.model.conditions import Cause
from trimtab.model.core import Custom
from trimtab.model.digest import fingerprint
from trimtab.model.meta import Json, Resource, V, View
from trimtab.model.observed import Observed, Watch
from trimtab.model.plan import Change, Create, Delete, Patch
from trimtab.model.validation import without_nulls

MANAGED_LABEL = "trimtab/managed"
"""Lets us watch our companions without fetching every Service and Secret in the cluster."""
HASH_ANNOTATION = "trimtab/hash"
FIELDS_ANNOTATION = "trimtab/fields"
"""The fields that we set last, so that an update removes those that left the spec and nobody else's."""
_AS_FOUND = "-as-found"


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
    routine: bool = False
    """Making it is worth a log line, but no event."""
    kept_as_found: bool = False
    """Another operator's may hold edits by hand, so it stays until its part of the spec changes."""


def watch(resource: Resource[View], optional: bool = False) -> Watch:
    return Watch(resource, MANAGED_LABEL, optional=optional)


def find(observed: Observed, resource: Resource[V], name: str) -> V | None:
    return next((each for each in observed.owned(resource) if each.name == name), None)


def inherited_annotations(parent: View) -> dict[str, str]:
    """Ours are left out: they are orders to the operator, or its state."""
    return {key: text for key, text in parent.metadata.annotations.items() if not key.startswith("trimtab/")}


def converge(observed: Observed, kind: Resource[Custom], wanted: Sequence[Companion]) -> Iterator[Change]:
    for companion in wanted:
        resource, why, blocking = companion.resource, companion.why, companion.needed_by_pods
        if resource in observed.unavailable:
            continue
        existing = find(observed, resource, companion.name)
        if existing is None:
            body = _body(companion, kind, observed.subject)
            noun = "" if companion.routine else resource.kind
            yield Create(resource=resource, body=body, noun=noun, why=why, blocking=blocking)
        elif is_as_found(companion, existing):
            if HASH_ANNOTATION not in existing.metadata.annotations:
                changes = {"metadata": {"annotations": {HASH_ANNOTATION: _hash(companion) + _AS_FOUND}}}
                yield Patch(resource=resource, target=existing, changes=changes, why="", blocking=False)
        elif companion.updatable and existing.metadata.annotations.get(HASH_ANNOTATION) != _hash(companion):
            changes = _with_removals(_stamped(companion), _fields_set_on(existing))
            yield Patch(
                resource=resource,
                target=existing,
                changes=changes,
                noun=resource.kind,
                why="the spec changed",
                blocking=False,
            )


def is_as_found(companion: Companion, existing: View) -> bool:
    noted = existing.metadata.annotations.get(HASH_ANNOTATION)
    if not companion.kept_as_found or noted is None:
        return companion.kept_as_found
    return noted.endswith(_AS_FOUND) and noted == _hash(companion) + _AS_FOUND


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


def _stamped(companion: Companion) -> Json:
    """Everything that we set, but for the object's identity."""
    labels, annotations = {**companion.labels, MANAGED_LABEL: "true"}, dict(companion.annotations)
    wanted = {**companion.content, "metadata": {"labels": labels, "annotations": annotations}}
    if companion.updatable:
        fields = msgspec.json.encode(_outline(wanted), order="sorted").decode()
        annotations |= {HASH_ANNOTATION: _hash(companion), FIELDS_ANNOTATION: fields}
    return wanted


def _outline(value: object) -> object:
    """The names in an object, without the values. A merge patch replaces a list whole."""
    return {name: _outline(item) for name, item in value.items()} if isinstance(value, dict) else 0


def _fields_set_on(existing: View) -> object:
    try:
        return msgspec.json.decode(existing.metadata.annotations.get(FIELDS_ANNOTATION, "{}"))
    except (msgspec.DecodeError, RecursionError):
        return {}


def _with_removals(wanted: Json, before: object) -> Json:
    if not isinstance(before, dict):
        return wanted
    return dict.fromkeys(before) | {
        name: _with_removals(value, before.get(name)) if isinstance(value, dict) else value
        for name, value in wanted.items()
    }


def _body(companion: Companion, kind: Resource[Custom], owner: Custom) -> Json:
    identity = {
        "name": companion.name,
        "namespace": owner.metadata.namespace,
        "ownerReferences": [kind.owner_reference(owner)],
    }
    wanted = without_nulls(_stamped(companion))
    return {
        "apiVersion": companion.resource.api_version,
        "kind": companion.resource.kind,
        **wanted,
        "metadata": identity | wanted["metadata"],
    }
