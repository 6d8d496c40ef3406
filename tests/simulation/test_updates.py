"""Drains and rolling updates, told as stories: what happens, and how soon."""

import pytest

from tests.simulation import disruptions as d
from tests.simulation import steps
from tests.simulation.ending import shortfall
from tests.simulation.manifests import BAD_IMAGE, image_of, is_draining, is_head, live_workers, ray_cluster
from tests.simulation.model.loop import now, stall
from tests.simulation.model.storage import condition, is_ready, uid_of
from tests.simulation.stories import ready_cluster, requests, story
from tests.simulation.world import Setup


def take(world, *some_steps):
    for step in some_steps:
        step.take(world)
    return now()


def jobs(world):
    return [run.submission_id for run in world.job_api.runs]


def deletion_times(world, since):
    return [round(each.sent_at - since) for each in requests(world, "DELETE", "pods", since)]


@pytest.mark.parametrize(("busy_for", "goes_within"), [(0, (0, 0)), (100, (100, 105)), (400, (300, 300))])
@story
async def test_a_worker_goes_when_it_is_idle_or_at_its_deadline(busy_for, goes_within):
    async with ready_cluster(Setup()) as world:
        began = take(world, d.keep_workers_busy(busy_for), steps.scale("a", 1))
        await world.wait(500)
        (deleted_at,) = deletion_times(world, began)
        assert goes_within[0] <= deleted_at <= goes_within[1]
        assert len(jobs(world)) == bool(busy_for)


@pytest.mark.parametrize("writes_before_the_crash", range(3))
@story
async def test_a_crash_moves_no_deadline_and_repeats_no_job(writes_before_the_crash):
    async with ready_cluster(Setup()) as world:
        crash = steps.crash_at_write(writes_before_the_crash, 5)
        began = take(world, d.keep_workers_busy(400), crash, steps.scale("a", 1))
        await world.wait(150)
        take(world, steps.restart(0, 5, False))
        await world.wait(200)
        (deleted_at,) = deletion_times(world, began)
        assert (300 <= deleted_at <= 306, len(jobs(world))) == (True, 1)


@pytest.mark.parametrize("hangs_after", [0, 10])
@story
async def test_a_hung_dashboard_costs_no_work_and_delays_no_other_cluster(hangs_after):
    async with ready_cluster(Setup()) as world:
        ordered_at = take(world, d.keep_workers_busy(100), steps.scale("a", 1))
        if hangs_after:
            await world.wait(hangs_after)
        began = take(world, d.hang_dashboard(180))
        world.server.create("rayclusters", ray_cluster("other", a=1))
        await world.wait(1)
        assert len(requests(world, "POST", "pods", began)) == 2
        await world.wait(120)
        (deleted_at,) = deletion_times(world, ordered_at)
        assert 100 <= deleted_at <= 105


@story
async def test_ray_is_not_called_after_the_renew_deadline():
    async with ready_cluster(Setup(lease=True)) as world:
        (process,) = world.processes
        dialer = process.operator._reconcilers[0]._services.dialer
        outage = process.options.lease_timings.renew_deadline + 1

        def stall_before_the_call(container, call):
            """The answer to this read is what prompts the call."""
            if "trimtab-drain" in call.path:
                dialer.on_dial.remove(stall_before_the_call)
                process.connection.note_blindness(outage)
                stall(outage)

        dialer.on_dial.append(stall_before_the_call)
        take(world, d.keep_workers_busy(400), steps.scale("a", 1))
        await world.wait(100)  # The referee objects to a call that is sent too early.
        assert len(jobs(world)) == 1


@story
async def test_a_paused_cluster_is_not_drained():
    async with ready_cluster(Setup()) as world:
        take(world, d.keep_workers_busy(400), steps.crash_at_write(1, 5), steps.scale("a", 1))
        await world.wait(1)
        take(world, steps.set_paused(True))
        await world.wait(60)
        assert (sum(map(is_draining, world.live_pods())), jobs(world)) == (1, [])
        take(world, steps.set_paused(False))
        await world.wait(1)
        assert len(jobs(world)) == 1


@story
async def test_an_evacuation_waits_for_the_work_however_long_it_takes():
    async with ready_cluster(Setup(workers=1, drain_on_cordon=True)) as world:
        began = take(world, d.keep_workers_busy(400), d.cordon(1))
        await world.wait(430)
        (deleted_at,) = deletion_times(world, began)
        assert (deleted_at >= 400, shortfall(world)) == (True, None)


@pytest.mark.parametrize("hosts", [1, 2])
@story
async def test_a_bad_image_costs_one_replica_and_a_good_one_reaches_all(hosts):
    async with ready_cluster(Setup(workers=4)) as world:
        take(world, d.set_hosts("a", hosts), d.set_strategy("Rolling"))
        await world.wait(30)
        fewest = []

        def workers():
            return live_workers(world.live_pods(), uid_of(world.cluster), "a")

        world.storage.listen("pods", lambda _: fewest.append(sum(map(is_ready, workers()))))
        head = next(filter(is_head, world.live_pods()))
        take(world, d.keep_workers_busy(100), d.set_image("a", BAD_IMAGE))
        await world.wait(1000)
        assert condition(world.cluster, "PodsUpToDate")["reason"] == "UpdateHalted"
        assert sum(image_of(pod).endswith(BAD_IMAGE) for pod in workers()) == hosts

        take(world, d.keep_workers_busy(100), d.set_image("a", "-py311"))
        await world.wait(200)
        assert (shortfall(world), min(fewest)) == (None, 3 * hosts)
        assert head in world.live_pods()
