"""Random histories: the safety promises hold at every request, and each ends converged and at rest.

A failure prints the shrunken history and a journal of what the operators did. To keep it, add the
safeguard that fixes it to `safeguards.py`, and the history to `test_safeguards.py`.
"""

import pytest

from tests.simulation.disruptions import keep_workers_busy, set_image, set_strategy
from tests.simulation.harm.consent import SURE_TAINTS
from tests.simulation.harm.steps import give_notice
from tests.simulation.histories import CLAIM_SEED, SHARD_SIZE, SHARDS, play, search
from tests.simulation.manifests import is_draining, is_head
from tests.simulation.model.storage import name_of
from tests.simulation.steps import delay_write, delete_head, hold_watch, scale, wait
from tests.simulation.world import Setup


def test_a_hundred_histories():
    search(100, random_seed=0)


@pytest.mark.claim
def test_three_hundred_histories():
    search(300, random_seed=CLAIM_SEED)


@pytest.mark.slow
@pytest.mark.parametrize("shard", SHARDS)
def test_ten_thousand_histories(shard):
    search(SHARD_SIZE, random_seed=shard)


def test_a_create_that_lands_just_before_its_successors_is_cleared_away():
    setup = Setup(seed=90, operators=2, lease=False, workers=2, ray_version="2.61.0")
    world = play(setup, [wait(0.004), delay_write(2, 1), wait(1), delete_head(True)])
    births = [name_of(each.new) for each in world.storage.log["pods"] if not each.old and is_head(each.new)]
    assert births[0] == births[1] != births[2]
    assert [name_of(pod) for pod in world.storage.all("pods") if is_head(pod)] == births[2:]


def test_a_draining_surplus_worker_keeps_its_place_when_another_goes():
    setup = Setup(seed=0, operators=1, lease=False, workers=2, ray_version="2.55.0")
    there, back = set_image("a", "-py311"), set_image("a", "")
    rolling = [set_strategy("Rolling"), scale("a", 3), wait(20.3), there, wait(3), keep_workers_busy(10)]
    world = play(setup, [*rolling, back, wait(3), there, scale("a", 2), wait(0.3), back])
    assert any(is_draining(each.object) for each in world.storage.log["pods"])


def test_operators_that_see_the_heads_node_differently_do_not_fight_over_a_drains_job():
    setup = Setup(seed=11, operators=2, workers=1, ray_version="2.61.0")
    notice = give_notice(0, SURE_TAINTS[1])
    world = play(setup, [wait(8), keep_workers_busy(400), notice, hold_watch(0, "nodes", 180)])
    assert 0 < sum(each.old is None for each in world.storage.log["jobs"]) <= 4
