"""A RayCronJob's told stories. Each goes on to one more tick after its last step, and is then suspended."""

import pytest

from tests.simulation.jobs.histories import play
from tests.simulation.jobs.manifests import CronSetup, tick_of
from tests.simulation.jobs.steps import suspend_cron
from tests.simulation.steps import crash_at_write, delay_write, lose_reply, restart, wait
from tests.simulation.stories import slow


def ticks_made(world):
    return [tick_of(each.new) for each in world.storage.log["rayjobs"] if each.old is None]


def statuses(world):
    return [run.status for run in world.job_api.runs]


@pytest.mark.parametrize("skip", [*range(3), *slow(*range(3, 10))])
def test_each_tick_runs_once_through_a_crash_at_any_write(skip):
    world = play(CronSetup(kept=0), [wait(59), crash_at_write(skip, 5), wait(40)])
    assert (ticks_made(world), statuses(world)) == ([60, 120], ["SUCCEEDED"] * 2)


@pytest.mark.parametrize(
    "mishap", [crash_at_write(0, 80), *slow(lose_reply(0), delay_write(0, 20))], ids=repr
)
@pytest.mark.parametrize("lease", [True, False], ids=["with a standby", "with a rival"])
def test_each_tick_runs_once_with_two_operators(lease, mishap):
    world = play(CronSetup(operators=2, lease=lease), [wait(59), mishap, wait(80)])
    assert (ticks_made(world), statuses(world)) == ([60, 120, 180], ["SUCCEEDED"] * 3)


@pytest.mark.parametrize(("deadline", "ticks"), [(None, [60, 600, 660]), (30, [60, 660])])
def test_after_downtime_only_the_latest_tick_runs_if_its_deadline_allows(deadline, ticks):
    world = play(CronSetup(starting_deadline=deadline), [wait(90), restart(0, 550, False), wait(555)])
    assert ticks_made(world) == ticks


def test_after_a_suspension_only_the_latest_tick_runs():
    assert ticks_made(play(CronSetup(), [suspend_cron(True), wait(200)])) == [180, 240]


@pytest.mark.parametrize(
    ("policy", "starts", "ends"),
    [
        ("Allow", [60, 120, 180], ["SUCCEEDED"] * 3),
        ("Forbid", [60, 130, 200], ["SUCCEEDED"] * 3),
        ("Replace", [60, 120, 180], ["STOPPED", "STOPPED", "SUCCEEDED"]),
    ],
)
def test_a_job_that_outlasts_its_period(policy, starts, ends):
    world = play(CronSetup(concurrency=policy, entrypoint="work 65 0"), [wait(150)])
    assert [run.began_at for run in world.job_api.runs] == pytest.approx(starts, abs=5)
    assert statuses(world) == ends


@pytest.mark.parametrize("entrypoint", ["work 2 0", *slow("work 2 1")])
def test_the_history_keeps_the_newest_jobs_and_the_rest_go_with_their_clusters(entrypoint):
    setup = CronSetup(kept=2, entrypoint=entrypoint, shared_cluster=False, shutdown=False, pruned=True)
    world = play(setup, [wait(200)])
    assert list(map(tick_of, world.storage.all("rayjobs"))) == [180, 240]
    assert len(world.storage.all("rayclusters")) == 2
