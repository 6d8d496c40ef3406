"""Keeping a pod off some nodes, on top of the user's own affinity."""

from copy import deepcopy

import pytest

from tests.unit.ray.gpus import PREFERRED
from trimtab.ray.cluster.pods.placement import keep_off

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NOT_A, NOT_B = ({"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in "ab")
IN_ZONE = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["east"]}]}


def test_a_preference_is_added_to_the_users_own():
    own = {PREFERRED: [{"weight": 1, "preference": IN_ZONE}], REQUIRED: {"nodeSelectorTerms": [IN_ZONE]}}
    spec = {"affinity": {"nodeAffinity": own, "podAffinity": {}}, "priority": 1}
    before, wanted = deepcopy(spec), deepcopy(spec)
    ours = {"weight": 100, "preference": {"matchFields": [NOT_A, NOT_B]}}
    wanted["affinity"]["nodeAffinity"][PREFERRED].append(ours)
    assert (keep_off(spec, ["b", "a", "b"]), spec) == (wanted, before)


@pytest.mark.parametrize(
    ("own", "wanted"),
    [
        (None, [{"matchFields": [NOT_A]}]),
        (
            [IN_ZONE, {"matchFields": [NOT_B]}],
            [IN_ZONE | {"matchFields": [NOT_A]}, {"matchFields": [NOT_B, NOT_A]}],
        ),
        ([{}, IN_ZONE], [{}, IN_ZONE | {"matchFields": [NOT_A]}]),
    ],
)
def test_a_requirement_narrows_each_term_that_matches_anything(own, wanted):
    spec = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": own}}}} if own else {}
    before = deepcopy(spec)
    affinity = keep_off(spec, ["a"], required=True)["affinity"]
    assert (affinity, spec) == ({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": wanted}}}, before)


@pytest.mark.parametrize("required", [False, True])
@pytest.mark.parametrize(
    ("spec", "nodes"),
    [
        ({}, []),
        ({"nodeName": "a"}, ["a"]),
        ({"affinity": "east"}, ["a"]),
        ({"affinity": {"nodeAffinity": {REQUIRED: [IN_ZONE]}}}, ["a"]),
    ],
)
def test_what_is_left_alone(spec, nodes, required):
    assert keep_off(deepcopy(spec), nodes, required=required) == spec
