"""Without the assessment of a trial, a bad version is promoted. The referee knows it by its pods alone."""

import pytest

from tests.simulation.referee import BrokenPromise
from tests.simulation.rollouts.referee import GOOD_VERSION
from tests.simulation.rollouts.setups import with_mono_vertex
from tests.simulation.rollouts.stories import story
from tests.simulation.safeguards import wrap
from tests.support.rollouts import mono_vertex
from trimtab.numaflow.kinds import WORKLOADS

MOVED_TAG = "sink:2.0.0"


def pass_at_once(original, *arguments):
    return original(*arguments)._replace(passed=True, cause=None)


def pass_instead_of_failing(original, *arguments):
    judgement = original(*arguments)
    return judgement._replace(passed=True, cause=None) if judgement.passed is False else judgement


@story
async def upgrade(world, image):
    world.broken_images.add(MOVED_TAG)
    await with_mono_vertex(world)
    world.change(mono_vertex(image, schedule="0,40,6,1"))
    await world.wait(60)


@pytest.mark.parametrize("image", [MOVED_TAG, "slow:2.0.0"])
@pytest.mark.parametrize("misjudge", [pass_at_once, pass_instead_of_failing])
def test_a_bad_upgrade_passes_with_the_assessment_and_fails_without(image, misjudge, monkeypatch):
    upgrade(image=image)

    for workload in WORKLOADS:
        wrap(monkeypatch.setattr, workload, "assess", misjudge)
    with pytest.raises(BrokenPromise) as caught:
        upgrade(image=image)
    assert caught.value.promise == GOOD_VERSION
