"""Whole manifests that come from outside: riders, and the objects of a controller definition.

We make them with the operator's rights, so each is held to its namespace and to the permitted kinds.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from trimtab.model.meta import Json, Part, Resource
from trimtab.model.validation import InvalidSpec, Problem, check_labels, convert
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.mirror import Wanted

_IDENTITY = ("apiVersion", "kind", "metadata", "status")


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
) -> Wanted:
    """Raises InvalidSpec. Owners, finalizers and status in the manifest are dropped."""
    header = convert(manifest, _Header, where)
    asked, meta = Resource(header.api_version, header.kind, "", Content), header.metadata
    resource = next((each for each in known if replace(each, plural="", role="") == asked), None)
    problems = list(check_labels(meta.labels, f"{where}.metadata.labels"))
    if meta.namespace not in ("", namespace):
        problems.append(Problem(f"{where}.metadata.namespace", f"must be {namespace}, or left out"))
    if not permits(asked):
        problems.append(Problem(f"{where}.kind", f"{asked.kind} is not among the operator's {setting}"))
    elif resource is None:
        complaint = f"the operator watches {asked.api_version} {asked.kind} only if --numaflow-kind names it"
        problems.append(Problem(f"{where}.apiVersion", complaint))
    if problems or resource is None:
        raise InvalidSpec(problems)
    content = {name: value for name, value in manifest.items() if name not in _IDENTITY}
    spec = content.get("spec")
    left_to_others = isinstance(spec, dict) and "replicas" not in spec
    return Wanted(resource, meta.name, content, meta.labels, meta.annotations, {} if left_to_others else None)
