"""YAML that a user wrote inside a field, read into what JSON can hold, within limits."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from trimtab.model.text import clean

MAX_CHARACTERS = 512 * 1024
MAX_DEPTH = 48
MAX_VALUES = 50_000
"""This and the limit on characters apply after aliases are expanded."""


class Limits(NamedTuple):
    characters: int = MAX_CHARACTERS
    values: int = MAX_VALUES


_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*)$")
_FLOAT = re.compile(r"[-+]?((\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|nan|NaN))$")


class _Loader(yaml.CSafeLoader):
    """Reads scalars as Go's parser does: `1e-3` is a number, while dates and `12:30` stay text."""

    yaml_implicit_resolvers = {
        first: [each for each in resolvers if each[0].removeprefix(_TAG) in ("bool", "null", "merge")]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


for _name, _pattern in (("int", _INTEGER), ("float", _FLOAT)):
    for _first in "-+.0123456789":
        _Loader.yaml_implicit_resolvers.setdefault(_first, []).append((_TAG + _name, _pattern))


def read_mapping(text: str) -> dict[str, Any]:
    """Reads one mapping, which is empty for an empty text. Raises ValueError, naming the line if it can."""
    match read_documents(text):
        case []:
            return {}
        case [dict() as mapping]:
            return mapping
    raise ValueError("must be one YAML mapping, with a key and a value on each line")


def read_documents(text: str) -> list[object]:
    """Reads the documents that are not empty. Raises ValueError."""
    with _explained(text, Limits()):
        return [_plain(each) for each in yaml.load_all(text, _Loader) if each is not None]


def read_with_nodes(text: str, limits: Limits) -> list[tuple[object, yaml.Node]]:
    """Each document, with the nodes that know where its parts stand. Raises ValueError."""
    with _explained(text, limits):
        # Parsed twice, because building a value merges its nodes' `<<` keys away.
        pairs = zip(yaml.load_all(text, _Loader), yaml.compose_all(text, _Loader), strict=True)
        return [(_plain(value), node) for value, node in pairs]


@contextmanager
def _explained(text: str, limits: Limits) -> Iterator[None]:
    if len(text) > limits.characters:
        raise ValueError(f"is longer than {limits.characters} characters")
    try:
        _check_size(text, limits)
        yield
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        raise ValueError(where + clean(error.problem or error.context or "is not YAML", 200)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise ValueError(f"line {line}: {error.reason}") from None
    except (yaml.YAMLError, LookupError, AttributeError) as error:  # The last two: a value unfit for its tag.
        raise ValueError(clean(str(error), 200)) from None


@dataclass(slots=True)
class _Size:
    anchor: str | None
    values: int = 1
    characters: int = 0
    depth: int = 0


def _check_size(text: str, limits: Limits) -> None:
    """Checks the limits from the parser's events, before anything is built."""
    anchors: dict[str | None, _Size] = {}
    open_nodes = [_Size(None)]
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append(_Size(event.anchor, depth=1))
        elif isinstance(event, yaml.CollectionEndEvent):
            finished = open_nodes.pop()
            anchors[finished.anchor] = finished
            _add(finished, open_nodes[-1])
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = _Size(event.anchor, characters=len(event.value))
            _add(anchors[event.anchor], open_nodes[-1])
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"line {line}: the alias refers to no finished value")
            _add(anchors[event.anchor], open_nodes[-1])
        innermost = open_nodes[-1]
        if len(open_nodes) - 2 + innermost.depth > MAX_DEPTH:
            raise ValueError(f"line {line}: is nested more than {MAX_DEPTH} deep")
        if innermost.values > limits.values or innermost.characters > limits.characters:
            most = f"{limits.values} values or {limits.characters} characters"
            raise ValueError(f"line {line}: has more than {most}")


def _add(part: _Size, whole: _Size) -> None:
    whole.values += part.values
    whole.characters += part.characters
    whole.depth = max(whole.depth, part.depth + 1)


def _key(name: object) -> str:
    return name if isinstance(name, str) else json.dumps(_plain(name))


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {_key(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("has a number of more than 64 bits; put it in quotes")
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(f"has a value that JSON cannot hold: {clean(repr(value), 60)}")
