"""Finds the unknown fields and wrong types that the API server would refuse."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from kubernetes.client import models

from trimtab.model import Json, Problem
from trimtab.model.text import nearest

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping"),
    "array": ((list,), "a list"),
    "string": ((str,), "text; put it in quotes"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
}
_SCALARS: dict[str, Json] = {
    "int": {"type": "integer", "format": "int64"},
    "bool": {"type": "boolean"},
    "str": {"type": "string"},
}
_BITS = {"int32": 32, "int64": 64}
# The official client declares quantities as strings, though numbers are allowed too.
_QUANTITIES = ("limits", "requests", "overhead", "size_limit", "divisor")
_NAMED = ("V1Container", "V1EnvVar", "V1Volume", "V1VolumeMount")
_KUBERNETES_TYPES = {"template": "V1PodTemplateSpec", "submitterPodTemplate": "V1PodTemplateSpec"}
_KUBERNETES_TYPES |= {"headService": "V1Service", "serveService": "V1Service", "metadata": "V1ObjectMeta"}


class UnknownField(Problem):
    """A field that our Kubernetes types lack. It may be newer than they are."""


def problems(value: Any, schema: Json, path: str = "") -> Iterator[Problem]:
    """Checks a value against a schema. First drop the nulls from its mappings, as the API server does."""
    model = schema.get("model")
    if not model and (schema.get("x-kubernetes-preserve-unknown-fields") or path == "metadata"):
        model = _KUBERNETES_TYPES.get(path.rpartition(".")[2])  # The CRD does not describe these fields.
    if model:
        schema = _schema_of(model)
    implied = "object" if "additionalProperties" in schema else ""
    accepted, words = _TYPES.get(schema.get("type", implied), ((type(value),), ""))
    is_whole = accepted == (int,) and isinstance(value, float) and value.is_integer()
    if type(value) not in accepted and not is_whole:
        yield Problem(path, f"must be {words if isinstance(value, int | float) else words.partition(';')[0]}")
    elif value not in schema.get("enum", [value]):
        yield Problem(path, f"{value!r} is not one of {', '.join(filter(None, schema['enum']))}")
    elif isinstance(value, int | float) and value < schema.get("minimum", value):
        yield Problem(path, f"must be at least {schema['minimum']}")
    elif (bits := _BITS.get(schema.get("format", ""))) and not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
        yield Problem(path, f"does not fit in {bits} bits")
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from problems(item, schema.get("items", {}), f"{path}[{position}]")
    elif isinstance(value, dict):
        yield from _check_mapping(value, schema, path)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The ending "; did you mean X?" for a message, or "" if no known word is close."""
    return f"; did you mean {meant}?" if (meant := nearest(word, known)) else ""


def _check_mapping(value: Json, schema: Json, path: str) -> Iterator[Problem]:
    known, prefix = schema.get("properties"), f"{path}." if path else ""
    for name, item in value.items():
        if known is None:
            yield from problems(item, schema.get("additionalProperties", {}), prefix + name)
        elif name in known:
            yield from problems(item, known[name], prefix + name)
        else:
            hint = suggestion(name, known)
            problem = UnknownField if schema.get("open") and not hint else Problem
            yield problem(prefix + name, f"is not a known field{hint}")
    for name in schema.get("required", ()):
        if value.get(name) is None:
            yield Problem(prefix + name, "is required")


@cache
def _schema_of(model: str) -> Json:
    """Builds a schema from the official client's description of a type, such as `List[V1Container]`."""
    if match := re.fullmatch(r"[Ll]ist\[(.+)\]", model):
        return {"type": "array", "items": {"model": match[1]}}
    if match := re.fullmatch(r"[Dd]ict[\[(]str, (.+)[\])]", model):
        return {"type": "object", "additionalProperties": {"model": match[1]}}
    if (described := getattr(models, model, None)) is None:
        return _SCALARS.get(model, {})
    fields = {
        described.attribute_map[name]: {} if name in _QUANTITIES else {"model": inner}
        for name, inner in described.openapi_types.items()
    }
    required = ["name"] if model in _NAMED else []
    return {"type": "object", "properties": fields, "required": required, "open": True}
