"""Under a CRD that drops some of our status fields, writes still stop."""

import pytest

from trimtab.engine.reconcile.pruning import Pruning

SENT = {"phase": "A", "conditions": [1], "inner": {"kept": 1, "ours": {"deep": 1}}, "removed": None}
STORED = {"phase": "A", "inner": {"kept": 1}}


def taught():
    pruning = Pruning()
    pruning.learn(SENT, STORED)
    return pruning


@pytest.mark.parametrize(
    ("changes", "futile"),
    [
        ({"conditions": [2]}, True),
        ({"conditions": [2], "inner": {"ours": {"other": 1}}}, True),
        ({"conditions": [2], "phase": "B"}, False),
        ({"conditions": [2], "phase": None}, False),
        ({"inner": {"kept": 2}}, False),
        ({"removed": 1}, False),
    ],
)
def test_a_write_is_futile_if_all_of_it_would_be_dropped(changes, futile):
    assert (Pruning().is_futile(changes), taught().is_futile(changes)) == (False, futile)


def test_a_write_without_the_field_teaches_nothing_about_it():
    pruning = taught()
    pruning.learn({"phase": "B"}, STORED)
    assert pruning.is_futile({"conditions": [2]})


def test_a_crd_that_gains_the_field_is_noticed():
    pruning = taught()
    pruning.learn(SENT, STORED | {"conditions": [1]})
    assert not pruning.is_futile({"conditions": [2]})
