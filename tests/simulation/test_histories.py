"""Random histories: the safety promises hold at every request, and each ends converged and at rest.

A failure prints the shrunken history and a journal of what the operators did. To keep it, add the
safeguard that fixes it to `safeguards.py`, and the history to `test_safeguards.py`.
"""

import pytest

from tests.simulation.histories import SHARD_SIZE, SHARDS, search


def test_a_hundred_histories():
    search(100, random_seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("shard", SHARDS)
def test_ten_thousand_histories(shard):
    search(SHARD_SIZE, random_seed=shard)
