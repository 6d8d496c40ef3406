"""The steps of an incremental upgrade, and of its rollback."""

import pytest

from trimtab.ray.api.service import ClusterUpgradeOptions
from trimtab.ray.service.roles import Role, Roles, next_step


def walk(gaining, losing, surge, step):
    pace, states = ClusterUpgradeOptions(step, 1, "any", surge), []
    while gaining.traffic < 100:
        gaining, losing = next_step(gaining, losing, pace, now=1)
        states.append((gaining, losing))
        assert len(states) < 400
    return states


def test_capacity_comes_before_traffic_and_is_given_up_after_it():
    states = walk(Role("new", 0, 0), Role("old", 100, 100), surge=50, step=25)
    assert [(new.capacity, new.traffic, old.capacity) for new, old in states] == [
        *[(50, 0, 100), (50, 25, 100), (50, 50, 100), (50, 50, 50)],
        *[(100, 50, 50), (100, 75, 50), (100, 100, 50)],
    ]


@pytest.mark.parametrize(("surge", "step"), [(100, 100), (100, 7), (30, 30), (33, 10), (7, 3)])
def test_no_side_has_more_traffic_than_capacity_wherever_it_turns_back(surge, step):
    forward = walk(Role("new", 0, 0), Role("old", 100, 100), surge, step)
    backward = [state for new, old in forward for state in walk(old, new, surge, step)]
    for one, other in forward + backward:
        assert one.traffic + other.traffic == 100
        assert one.traffic <= one.capacity and other.traffic <= other.capacity
        assert one.capacity + other.capacity <= 100 + surge


@pytest.mark.parametrize(
    ("stored", "incremental", "normal"),
    [
        (Roles(Role("a", 40, 30), Role("b", 70, 70)), False, Roles(Role("a"), Role("b"))),
        (Roles(Role("a")), True, Roles(Role("a", 100, 100))),
        (Roles(pending=Role("b")), True, Roles(pending=Role("b", 100, 0))),
        (Roles(Role("a"), Role("b")), True, Roles(Role("a", 100, 100), Role("b", 0, 0))),
        (Roles(Role("a", -5, 3), Role("b", 10, 400)), True, Roles(Role("a", 0, 0), Role("b", 100, 100))),
    ],
)
def test_shares_are_made_to_fit_the_strategy(stored, incremental, normal):
    assert stored.normalized(incremental) == normal
