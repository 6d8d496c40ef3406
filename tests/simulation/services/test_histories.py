"""Random histories of a RayService. A failure prints the shrunken history, and a journal."""

import pytest

from tests.simulation.histories import CLAIM_SEED, search
from tests.simulation.services.histories import HISTORIES, play


def test_a_few_histories():
    search(2, random_seed=0, play=play, histories=HISTORIES)


@pytest.mark.claim
@pytest.mark.parametrize("shard", [CLAIM_SEED, CLAIM_SEED + 1])
def test_two_hundred_histories(shard):
    search(100, random_seed=shard, play=play, histories=HISTORIES)


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(1, 5))
def test_six_hundred_histories(shard):
    search(150, random_seed=shard, play=play, histories=HISTORIES)
