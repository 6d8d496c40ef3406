"""Reads manifests from YAML or JSON in any usual encoding, and remembers the line of every field."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from trimtab.model import Json, yamltext

MAX_BYTES = 8 * 1024 * 1024
LIMITS = yamltext.Limits(characters=MAX_BYTES, values=500_000)

_LAST_STEP = re.compile(r"(\.[^.\[]*|\[\d+\])$")
_ESCAPE = re.compile(r"\\\\|(\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))")


@dataclass(frozen=True, slots=True)
class Manifest:
    body: Any
    lines: dict[str, int]
    """By field, as in `.spec.workerGroupSpecs[0]`. The whole is at the empty path."""
    repeated: list[str]
    """Fields that are given twice."""

    def line_of(self, field: str) -> int:
        """The field's line, or that of its nearest parent if the field is absent."""
        path = f".{field}"
        while path not in self.lines and path:
            path = _LAST_STEP.sub("", path) if _LAST_STEP.search(path) else ""
        return self.lines.get(path, 1)


def read(data: bytes) -> list[Manifest]:
    """Parses a file into manifests. Raises ValueError, which names the line where it can."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"is larger than {MAX_BYTES // 2**20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise ValueError(f"line {line}: is not UTF-8 or UTF-16; save it as one of those") from None
    # JSON may spell a character as two surrogates, which YAML refuses.
    if text.lstrip().startswith(("{", "[")):
        text = _ESCAPE.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
    return [each for body, node in yamltext.read_with_nodes(text, LIMITS) for each in _unwrapped(body, node)]


def _unwrapped(body: Any, node: yaml.Node) -> Iterator[Manifest]:
    if isinstance(body, dict) and str(body.get("kind")).endswith("List") and "items" in body:
        items = body["items"] or []
        if isinstance(items, list):
            # The API server's own lists, such as a RayJobList, may say only once what they hold.
            kind = body["kind"].removesuffix("List")
            implied = {"apiVersion": body.get("apiVersion"), "kind": kind} if kind else {}
            body = [implied | each if isinstance(each, dict) else each for each in items]
            node = next((value for key, value in reversed(node.value) if key.value == "items"), node)
    if isinstance(body, list):
        # Items that came through a YAML merge key have no nodes of their own.
        nodes = node.value if isinstance(node, yaml.SequenceNode) else [node] * len(body)
        for item, its_node in zip(body, nodes, strict=True):
            yield from _unwrapped(item, its_node)
    elif body is not None:
        manifest = Manifest(body, {"": node.start_mark.line + 1}, [])
        _index(node, "", manifest)
        yield manifest


def _index(node: yaml.Node, path: str, manifest: Manifest) -> None:
    parts: list[tuple[str, yaml.Node, yaml.Node]] = []
    if isinstance(node, yaml.SequenceNode):
        parts = [(f"{path}[{position}]", item, item) for position, item in enumerate(node.value)]
    elif isinstance(node, yaml.MappingNode):
        parts = [(f"{path}.{key.value}", key, value) for key, value in node.value if key.value != "<<"]
    seen = set()
    for field, start, value in parts:
        if field in seen:
            manifest.repeated.append(field.removeprefix("."))
        seen.add(field)
        manifest.lines[field] = start.start_mark.line + 1
        _index(value, field, manifest)


def mappings(value: object, path: str = "") -> Iterator[tuple[str, Json]]:
    """Every mapping in a value, with its field."""
    if isinstance(value, dict):
        yield path, value
        for name, item in value.items():
            yield from mappings(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from mappings(item, f"{path}[{position}]")
