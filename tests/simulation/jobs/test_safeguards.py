"""Taking out any one of the jobs' safeguards breaks a promise."""

import pytest

from tests.simulation.jobs import safeguards
from tests.simulation.jobs.histories import play
from tests.simulation.jobs.manifests import HTTP, CronSetup, JobSetup
from tests.simulation.jobs.steps import (
    delete_its_head_service,
    lose_rays_reply,
    restart_ray,
    suspend_job,
    wait_for,
)
from tests.simulation.referee import BrokenPromise
from tests.simulation.steps import delay_write, hold_watch, restart, wait

WITH_STANDBY = {"operators": 2, "lease": True}
LEADER_QUITS = restart(0, 80, True)
HANDED_OVER = JobSetup(mode=HTTP, **WITH_STANDBY)

# The safeguard, the promise that breaks without it, and a short history that shows how.
COUNTEREXAMPLES = [
    (
        safeguards.session_record,
        "one run per attempt",
        JobSetup(mode=HTTP),
        [wait_for("a run"), restart(0, 5, False), restart_ray()],
    ),
    (
        # The pass hangs in a write, so nothing withdraws the submission that is being tried again.
        safeguards.session_check_before_each_call,
        "one run per attempt",
        JobSetup(mode=HTTP),
        [
            lose_rays_reply(0),
            wait_for("a run"),
            delay_write(0, 20),
            delete_its_head_service(),
            wait(2),
            restart_ray(),
        ],
    ),
    (
        # With this seed, one operator stores Ray's word between two of the other's polls.
        safeguards.ignoring_a_404_from_before_the_submission,
        "no attempt failed without cause",
        JobSetup(seed=3, operators=2, mode=HTTP, entrypoint="work 2 0"),
        [],
    ),
    (
        safeguards.recheck_of_a_missing_cluster,
        "no attempt failed without cause",
        HANDED_OVER,
        [hold_watch(0, "rayclusters", 80), hold_watch(1, "rayclusters", 80), wait_for("a run"), LEADER_QUITS],
    ),
    (
        safeguards.recheck_of_a_missing_head,
        "no attempt failed without cause",
        HANDED_OVER,
        [wait_for("a cluster"), hold_watch(1, "pods", 80), wait_for("a run"), LEADER_QUITS],
    ),
    (
        safeguards.recheck_of_the_job_before_clearing_leftovers,
        "an attempt keeps its cluster",
        HANDED_OVER,
        [
            *(wait_for("a cluster"), suspend_job(True), wait(3)),
            *(hold_watch(1, "rayjobs", 80), suspend_job(False), wait_for("a run"), LEADER_QUITS),
        ],
    ),
    (
        safeguards.recheck_of_the_cron_job,
        "one job per tick",
        CronSetup(kept=0, **WITH_STANDBY),
        [wait(20), hold_watch(1, "raycronjobs", 180), wait(55), LEADER_QUITS, wait(20)],
    ),
    (
        safeguards.recheck_of_the_previous_run,
        "no overlap",
        CronSetup(concurrency="Forbid", entrypoint="work 70 0", **WITH_STANDBY),
        [wait(20), hold_watch(1, "rayjobs", 180), wait(50), LEADER_QUITS],
    ),
    (safeguards.learning_what_the_crd_prunes, "rests", JobSetup(pruned=True, entrypoint="work 40 0"), []),
    (safeguards.learning_what_the_crd_prunes, "rests", CronSetup(pruned=True), [wait(190)]),
]


@pytest.mark.parametrize(
    ("take_out", "promise", "setup", "steps"),
    COUNTEREXAMPLES,
    ids=[each[0].__name__ for each in COUNTEREXAMPLES],
)
def test_a_history_passes_with_the_safeguard_and_fails_without(take_out, promise, setup, steps, monkeypatch):
    play(setup, steps)

    take_out(monkeypatch.setattr)
    with pytest.raises(BrokenPromise) as caught:
        play(setup, steps)
    assert caught.value.promise == promise
