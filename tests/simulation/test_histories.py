"""Random histories: the safety promises hold at every request, and each ends converged and at rest.

A failure prints the shrunken history and a journal of what the operators did. To keep it, paste the
history into `test_safeguards.py`.
"""

import pytest

from tests.simulation.histories import search

SHARDS = 10


def test_a_few_hundred_histories():
    search(250, random_seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_ten_thousand_histories(shard):
    search(10_000 // SHARDS, random_seed=1 + shard)
