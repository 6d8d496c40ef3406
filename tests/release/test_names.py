"""Every condition type, reason, annotation and environment variable of a release is still in the source.

`names.json` maps each name to the parts that the release built it from, if it was not written out whole.
This finds a renaming anywhere. `test_writes.py` checks that the main ones are used in the same situations.
"""

import ast
from functools import cache
from pathlib import Path

import pytest

import trimtab
from tests.release.golden import each_release, recorded
from trimtab.planning import Reason

GROUPS = (
    "condition types",
    "condition reasons",
    "event reasons",
    "reasons in commands",
    "environment variables",
    "annotations and labels",
)


@cache
def words_in_source():
    words = set()
    for path in Path(trimtab.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant):
                words.add(node.value)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                words.add(node.id)
    return words


@each_release
@pytest.mark.parametrize("group", GROUPS)
def test_no_name_is_gone(release, group):
    words, names = words_in_source(), recorded(release, "names")[group]
    gone = [name for name, parts in names.items() if name not in words and not words >= set(parts or [name])]
    assert gone == []


@each_release
def test_every_reason_of_a_condition_is_registered(release):
    assert set(recorded(release, "names")["condition reasons"]) - set(Reason) == set()
