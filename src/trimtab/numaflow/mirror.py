"""Keeps an object as we defined it, though the API server adds defaults to it and drops unknown fields.

Comparing what is stored with what we want would then never come to rest. So an object carries a receipt:
what we sent last, and what the API server made of that. Any other content is somebody's edit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab.model.digest import fingerprint
from trimtab.model.meta import Json, Resource, View
from trimtab.numaflow.api.others import Content
from trimtab.planning.plan import Create, Patch, merge_patch

RECEIPT = "trimtab/receipt"


@dataclass(frozen=True, slots=True)
class Wanted:
    resource: Resource[Content]
    name: str
    content: Json
    """Everything but `apiVersion`, `kind` and `metadata`."""
    labels: Mapping[str, str | None] = field(default_factory=dict)
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    """A None removes its key. Keys that are not named are left alone."""
    replicas: Json | None = None
    """If set, `spec.replicas` is an autoscaler's and no part of the content. This patches it once."""


class _Receipt(NamedTuple):
    sent: str = ""
    generation: str = ""
    """The highest that our write can have left. Until `stored` is known, a higher one shows an edit."""
    stored: str = ""

    @classmethod
    def on(cls, existing: View) -> "_Receipt":
        return cls(*existing.metadata.annotations.get(RECEIPT, "").split("/")[: len(cls._fields)])

    def __str__(self) -> str:
        return "/".join(self)


def create(wanted: Wanted, kind: Resource[View], owner: View, why: str, strict: bool = True) -> Create:
    annotations = {**wanted.annotations, RECEIPT: str(_Receipt(fingerprint(wanted.content), "1"))}
    metadata = {
        "name": wanted.name,
        "namespace": owner.metadata.namespace,
        "labels": _present(wanted.labels),
        "annotations": _present(annotations),
        "ownerReferences": [kind.owner_reference(owner)],
    }
    resource = wanted.resource
    body = {**wanted.content, "apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
    if wanted.replicas:
        body["spec"] = body["spec"] | _present(wanted.replicas)
    return Create(
        resource=resource,
        body=body,
        strict=strict,
        noun=resource.kind,
        why=why,
        fingerprint=fingerprint(body),
    )


def update(wanted: Wanted, existing: Content, why: str, blocking: bool = True) -> Patch | None:
    changes, receipt = _content_changes(wanted, existing)
    if wanted.replicas and wanted.replicas["replicas"] != (existing.spec or {}).get("replicas"):
        changes["spec"] = changes.get("spec", {}) | wanted.replicas
    annotations = {**wanted.annotations, RECEIPT: str(receipt)}
    marks = {
        "labels": _differences(wanted.labels, existing.metadata.labels),
        "annotations": _differences(annotations, existing.metadata.annotations),
    }
    if not changes and not any(marks.values()):
        return None
    newsworthy = bool(changes or marks["labels"])
    return Patch(
        resource=wanted.resource,
        target=existing,
        changes=changes | {"metadata": {name: each for name, each in marks.items() if each}},
        if_unchanged=True,
        noun=wanted.resource.kind,
        why=why if newsworthy else "",
        blocking=blocking,
        fingerprint=fingerprint(wanted.content, wanted.labels),
    )


def _content_changes(wanted: Wanted, existing: Content) -> tuple[Json, _Receipt]:
    content, receipt, generation = existing.content, _Receipt.on(existing), existing.metadata.generation
    if wanted.replicas is not None and isinstance(existing.spec, dict):
        content["spec"] = {name: value for name, value in existing.spec.items() if name != "replicas"}
    sent, stored = fingerprint(wanted.content), fingerprint(content)
    if stored == sent:
        return {}, receipt if generation else _Receipt(sent, stored=stored)
    if receipt.sent == sent:
        untouched = receipt.generation.isdecimal() and generation <= int(receipt.generation[:18])
        if receipt.stored == stored or (not receipt.stored and untouched):
            return {}, _Receipt(sent, stored=stored)
    return merge_patch(content, wanted.content), _Receipt(sent, str(generation + 1))


def _present(marks: Mapping[str, object]) -> Json:
    return {key: value for key, value in marks.items() if value is not None}


def _differences(wanted: Mapping[str, str | None], present: Mapping[str, str]) -> Json:
    return {key: value for key, value in wanted.items() if present.get(key) != value}
