"""Objects that a release stored in the middle of their work carry on under today's code.

Each scenario asserts its own end. The pods that stay, the pods that are made and the number of submissions
to Ray must also be those of the release, when it went on without an upgrade.
"""

import pytest

from tests.release import numaflow_scenarios, ray_scenarios
from tests.release.golden import assert_kept, recorded, recordings
from tests.release.scenario import play

SCENARIOS = ray_scenarios.SCENARIOS | numaflow_scenarios.SCENARIOS


def record(name):
    played = play(SCENARIOS[name])
    return played.snapshot | {"outcome": played.outcome}


@pytest.mark.parametrize(("release", "name"), recordings("upgrades"))
def test_it_carries_on_with_no_pod_replaced_and_nothing_submitted_twice(release, name):
    snapshot = recorded(release, f"upgrades/{name}")
    assert_kept(snapshot["outcome"], play(SCENARIOS[name], snapshot).outcome)
