"""Turns the types of a custom resource into its CustomResourceDefinition."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import inspect

from trimtab.model.meta import Json, Part, Resource, View

Truth = Literal["True", "False", "Unknown"]

_SCALARS: dict[type[inspect.Type], Json] = {
    inspect.StrType: {"type": "string"},
    inspect.BoolType: {"type": "boolean"},
    inspect.IntType: {"type": "integer", "format": "int32"},
    inspect.FloatType: {"type": "number"},
    inspect.DateTimeType: {"type": "string", "format": "date-time"},
}
_OPAQUE: Json = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TOLERATES_NULL: Json = {"type": None, "x-kubernetes-preserve-unknown-fields": True}
"""For a mapping. With no type, a webhook's null passes validation, and is dropped whenever it is read."""


def doc(description: str, **schema: Any) -> msgspec.Meta:
    """A field's text for `kubectl explain`, and any further keywords for its schema."""
    return msgspec.Meta(description=description, extra_json_schema=schema or None)


def keyed_by(key: str) -> Json:
    """Lets server-side apply merge a list entry by entry."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}


def immutable(name: str) -> Json:
    return {"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": f"{name} is immutable"}]}


def defaulting(value: str, *paths: str) -> Json:
    """For a type that passes through whole: a default at each path, such as `spec.ports[].protocol`."""
    root: Json = {}
    for path in paths:
        *steps, leaf = path.split(".")
        node = root
        for step in steps:
            inner = dict(_OPAQUE)
            outer = {"type": "array", "items": inner} if step.endswith("[]") else inner
            node = node.setdefault("properties", {}).setdefault(step.removesuffix("[]"), outer)
            node = node.get("items", node)
        node.setdefault("properties", {})[leaf] = {"type": "string", "default": value}
    return root


class StoredCondition(Part, frozen=True):
    """One fact about the object."""

    type: Annotated[str, doc("What the fact is about.")]
    status: Annotated[Truth, doc("Whether it holds.")]
    reason: Annotated[str, doc("Why, in one word, for programs.")] = ""
    message: Annotated[str, doc("Why, and what to do, for people.")] = ""
    last_transition_time: Annotated[datetime | None, doc("When the status last changed.")] = None
    observed_generation: Annotated[int, doc("The generation that it is about.", format="int64")] = 0


# The API server requires all of these. We read a condition without them all the same.
_REQUIRED = msgspec.Meta(
    extra_json_schema={"required": ["type", "status", "reason", "message", "lastTransitionTime"]}
)
Conditions = Annotated[
    tuple[Annotated[StoredCondition, _REQUIRED], ...],
    doc("Ready is the live truth, and says why not.", **keyed_by("type")),
]
ObservedGeneration = Annotated[int, doc("The generation that this is about.", format="int64")]


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    path: str
    type: str = "string"
    wide: bool = False


def definition(resource: Resource[View], root: type, columns: Sequence[Column], formerly: str = "") -> Json:
    """The CRD for a type. `formerly` is an older API version with the same fields, which is still served."""
    schema = _schema(inspect.type_info(root))
    text = {"type": "string"}
    schema["properties"] |= {"apiVersion": text, "kind": dict(text), "metadata": {"type": "object"}}
    version = {
        "name": resource.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": each.name, "type": each.type, "jsonPath": each.path, "priority": int(each.wide)}
            for each in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    old = {"name": formerly, "storage": False, "deprecated": True}
    versions = [version, version | old] if formerly else [version]
    names = {
        "kind": resource.kind,
        "listKind": f"{resource.kind}List",
        "plural": resource.plural,
        "singular": resource.kind.lower(),
        "categories": ["all"],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(resource)},
        "spec": {"group": resource.group, "scope": "Namespaced", "names": names, "versions": versions},
    }


def _schema(node: inspect.Type) -> Json:
    match node:
        case inspect.Metadata():
            keywords = _schema(node.type) | (node.extra_json_schema or {})
            return {name: value for name, value in keywords.items() if value is not None}
        case inspect.UnionType():
            members = [member for member in node.types if not isinstance(member, inspect.NoneType)]
            return _schema(members[0]) if len(members) == 1 else {"x-kubernetes-int-or-string": True}
        case inspect.StructType():
            return _struct_schema(node)
        case inspect.DictType(value_type=inspect.AnyType()):
            # Kubernetes' own types pass through whole. That keeps the CRD small and never out of date,
            # and the API server still checks them strictly when we create what they describe.
            return dict(_OPAQUE)
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema(node.value_type)}
        case inspect.VarTupleType():
            return {"type": "array", "items": _schema(node.item_type)}
        case inspect.LiteralType():
            return {"type": "string", "enum": list(node.values)}
    return dict(_SCALARS[type(node)])


def _struct_schema(node: inspect.StructType) -> Json:
    schema: Json = {"type": "object", "properties": {f.encode_name: _schema(f.type) for f in node.fields}}
    if required := [field.encode_name for field in node.fields if field.required]:
        schema["required"] = required
    if node.cls.__doc__:
        schema["description"] = node.cls.__doc__
    return schema
