"""Whole manifests that come from outside: riders, and the objects of a controller definition.

We make them with the operator's rights, so each is confined to its namespace and to the permitted kinds.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from trimtab.model import InvalidSpec, Json, Part, Problem, Resource, View
from trimtab.model.validation import check_labels, convert
from trimtab.numaflow.api.others import Content
from trimtab.planning import Dependent
from trimtab.planning.dependents import create, revert
from trimtab.planning.plan import Change, Delete

Related = Mapping[Resource[View], Iterable[View]]

_IDENTITY = ("apiVersion", "kind", "metadata", "status")
_PLACEHOLDER = re.compile(r"\{\{\s*\.([\w-]+)\s*\}\}")


class _Metadata(Part, frozen=True):
    name: str
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Header(Part, frozen=True):
    api_version: str
    kind: str
    metadata: _Metadata


def admit(
    manifest: Json,
    where: str,
    namespace: str,
    known: Iterable[Resource[Content]],
    permits: Callable[[Resource[Content]], bool],
    setting: str,
) -> Dependent:
    """The manifest as a dependent, without its owners, finalizers and status. Raises InvalidSpec."""
    header = convert(manifest, _Header, where)
    named, meta = Resource(header.api_version, header.kind, "", Content), header.metadata
    resource = next((each for each in known if replace(each, plural="", role="") == named), None)
    problems = list(check_labels(meta.labels, f"{where}.metadata.labels"))
    if meta.namespace not in ("", namespace):
        problems.append(Problem(f"{where}.metadata.namespace", f"must be {namespace}, or left out"))
    if not permits(named):
        problems.append(Problem(f"{where}.kind", f"{named.kind} is not among the operator's {setting}"))
    elif resource is None:
        complaint = f"the operator watches {named.api_version} {named.kind} only if --numaflow-kind names it"
        problems.append(Problem(f"{where}.apiVersion", complaint))
    if problems or resource is None:
        raise InvalidSpec(problems)
    content = {name: value for name, value in manifest.items() if name not in _IDENTITY}
    spec = content.get("spec")
    replicas: Json | None = {} if isinstance(spec, dict) and "replicas" not in spec else None
    wanted = Dependent(resource, meta.name, content, "the definition has it", meta.labels, meta.annotations)
    return replace(wanted, reverts_edits=True, replicas=replicas)


def converge(
    wanted: Iterable[Dependent], related: Related, kind: Resource[View], owner: View, why_deleted: str
) -> Iterator[Change]:
    """Creates the objects that are missing, reverts edits, and deletes the owner's other related objects."""
    left = {(r, each.name): each for r, views in related.items() for each in views if each.is_owned_by(owner)}
    for dependent in wanted:
        if (present := left.pop((dependent.resource, dependent.name), None)) is None:
            yield create(dependent, kind, owner)
        elif patch := revert(replace(dependent, why="it differs from its definition"), present):
            yield patch
    for (resource, _), each in left.items():
        if not each.terminating:
            yield Delete(resource=resource, target=each, noun=resource.kind, why=why_deleted)


def fill(value: Any, values: Mapping[str, str]) -> Any:
    """A copy with each `{{.name}}` filled in. Unknown names stay: they may be meant for another program."""
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), value)
    if isinstance(value, dict):
        return {fill(name, values): fill(item, values) for name, item in value.items()}
    return [fill(item, values) for item in value] if isinstance(value, list) else value
