"""Random histories of a RayJob and a RayCronJob. A failure prints the shrunken history, and a journal."""

import pytest

from tests.simulation.histories import CLAIM_SEED, search
from tests.simulation.jobs.histories import CRON_HISTORIES, JOB_HISTORIES, play


def test_a_few_histories_of_a_job():
    search(10, random_seed=0, play=play, histories=JOB_HISTORIES)


def test_a_few_histories_of_a_cron_job():
    search(3, random_seed=0, play=play, histories=CRON_HISTORIES)


@pytest.mark.claim
def test_three_hundred_histories_of_a_job():
    search(300, random_seed=CLAIM_SEED, play=play, histories=JOB_HISTORIES)


@pytest.mark.claim
def test_two_hundred_histories_of_a_cron_job():
    search(200, random_seed=CLAIM_SEED, play=play, histories=CRON_HISTORIES)


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(1, 5))
def test_two_thousand_histories_of_a_job(shard):
    search(500, random_seed=shard, play=play, histories=JOB_HISTORIES)


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(1, 3))
def test_five_hundred_histories_of_a_cron_job(shard):
    search(250, random_seed=shard, play=play, histories=CRON_HISTORIES)
