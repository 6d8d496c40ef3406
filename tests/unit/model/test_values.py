"""The small values that everything else rests on."""

from decimal import Decimal

import msgspec
import pytest

from trimtab.model import quantity
from trimtab.model.core import SECRET, Custom, CustomMeta
from trimtab.model.text import clean
from trimtab.planning.plan import merge_patch


@pytest.mark.parametrize(
    ("amount", "times", "total"),
    [
        ("500m", 3, "1500m"),
        ("500m", 4, "2"),
        ("1Gi", 3, "3Gi"),
        ("1G", 2, "2G"),
        ("512Mi", 3, "1536Mi"),
        (1, 0, "0"),
    ],
)
def test_sums_of_quantities(amount, times, total):
    assert quantity.render(quantity.parse(amount) * Decimal(times)) == total


@pytest.mark.parametrize("name", ["a/b", "..", "a?watch=1", "a#b", "a%2Fb"])
def test_a_name_stays_one_segment_of_a_path(name):
    segment = SECRET.path("team", name).removeprefix("/api/v1/namespaces/team/secrets/")
    assert segment != name
    assert not set(segment) & set("/?#.")


def test_outside_text_cannot_drive_a_terminal():
    assert clean("\x1b[31mred\x1b]0;title\x07\r\nnext\x00\u202e é") == "red next é"
    assert clean("x" * 50, limit=10) == "x" * 9 + "…"


def test_a_merge_patch_holds_only_the_difference():
    old = {"same": 1, "gone": 2, "nested": {"same": 1, "gone": 2}, "list": [1]}
    new = {"same": 1, "nested": {"same": 1, "new": 3}, "list": [1, 2]}
    assert merge_patch(old, new) == {"gone": None, "nested": {"gone": None, "new": 3}, "list": [1, 2]}


@pytest.mark.parametrize(
    ("status", "unseen"),
    [(b"{}", True), (b'{"observedGeneration":1}', True), (b'{"observedGeneration":2}', False)],
)
def test_a_spec_is_unseen_until_status_names_its_generation(status, unseen):
    assert Custom(CustomMeta("a", generation=2), status=msgspec.Raw(status)).has_unseen_spec == unseen
