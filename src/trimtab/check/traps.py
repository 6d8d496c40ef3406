"""Warnings about manifests that are valid but known to cause problems."""

from collections.abc import Iterator

from trimtab.check.reading import mappings
from trimtab.health.images import has_moving_tag
from trimtab.model import Json, Problem
from trimtab.ray import version


def quote_start_params(spec: Json) -> Iterator[Problem]:
    """Warns of rayStartParams that are not strings, and converts them so that the rest can be checked."""
    for path, mapping in mappings(spec, "spec"):
        for flag, value in mapping.items() if path.endswith(".rayStartParams") else ():
            if isinstance(value, int | float):
                text = mapping[flag] = str(value).lower()
                yield Problem(f"{path}.{flag}", f'the API server takes only text here; write "{text}"')


def in_valid_spec(spec: Json) -> Iterator[Problem]:
    """Warns of moving image tags, a sidecar in Ray's place, and mixed versions of Ray."""
    for path, mapping in mappings(spec, "spec"):
        if isinstance(image := mapping.get("image"), str) and has_moving_tag(image):
            yield Problem(f"{path}.image", f"the tag of {image} can move, so pods may differ; pin a version")
        if path.count(".") <= 2 and isinstance(mapping.get("headGroupSpec"), dict):
            yield from _check_cluster(mapping, path)


def _check_cluster(cluster: Json, path: str) -> Iterator[Problem]:
    groups = {"headGroupSpec": cluster["headGroupSpec"]}
    groups |= {f"workerGroupSpecs[{n}]": each for n, each in enumerate(cluster.get("workerGroupSpecs", ()))}
    head_version = None
    for name, group in groups.items():
        field = f"{path}.{name}.template.spec.containers[0]"
        containers = group["template"].get("spec", {}).get("containers") or [{}]
        first, *others = (version.running(str(each.get("image", "")), "") for each in containers)
        if first is None and any(others):
            yield Problem(field, "Ray is started in the first container, and this one looks like a sidecar")
        if name == "headGroupSpec":
            head_version = first
        elif first and head_version and first != head_version:
            versions = (".".join(map(str, each)) for each in (first, head_version))
            yield Problem(f"{field}.image", "has Ray {}, and cannot join a head with {}".format(*versions))
