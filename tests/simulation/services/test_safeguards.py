"""Taking out any one of the service's safeguards breaks a promise."""

import pytest

from tests.simulation.disruptions import hang_dashboard
from tests.simulation.jobs.steps import lose_rays_reply, restart_ray
from tests.simulation.referee import BrokenPromise
from tests.simulation.services import safeguards
from tests.simulation.services.ending import shortfall
from tests.simulation.services.histories import after, play
from tests.simulation.services.manifests import ACTIVE, FAILING, UNREADABLE, ServiceSetup
from tests.simulation.services.steps import (
    befall,
    hold_service_watch,
    set_config,
    set_image,
    stream,
    wait_for,
)
from tests.simulation.steps import delay_write, delete_head, restart, wait
from tests.simulation.stories import story

PLAIN, GRADUAL = ServiceSetup(workers=0), ServiceSetup(workers=0, surge=50)
WITH_STANDBY = {"workers": 0, "operators": 2, "lease": True}
SERVING, UPGRADE, LEADER_QUITS = wait_for("up to date"), set_image("-py311"), restart(0, 80, True)
ON_WORKERS = ServiceSetup(surge=30, step=25, head_serves=False)
OLD_CLUSTER_RECOVERS = [UPGRADE, befall(ACTIVE, delete_head(True)), wait(75)]

# The safeguard, the promise that breaks without it, and a short history that shows how.
COUNTEREXAMPLES = {
    "a new leader deletes the successor": (
        safeguards.recheck_of_the_service,
        "a cluster in use stays",
        ServiceSetup(**WITH_STANDBY),
        [
            wait(3),
            hold_service_watch(1, "rayservices", 80),
            UPGRADE,
            wait_for("a trial"),
            LEADER_QUITS,
            wait(70),
        ],
    ),
    "a new leader sends a replaced config": (
        safeguards.recheck_of_the_service,
        "converges",
        ServiceSetup(**WITH_STANDBY),
        [
            *(
                wait(3),
                hang_dashboard(2),
                set_config("v2"),
                wait(1),
                hold_service_watch(1, "rayservices", 80),
            ),
            *(wait(12), set_config("v3"), wait(10), LEADER_QUITS, wait(30)),
        ],
    ),
    "a new leader has not seen the split": (
        safeguards.recheck_of_the_routes,
        "a cluster in use stays",
        ServiceSetup(surge=50, **WITH_STANDBY),
        [
            *(wait(3), hold_service_watch(1, "httproutes", 180), UPGRADE, wait_for("a split")),
            *(set_image(""), wait_for("no trial"), LEADER_QUITS, wait(50)),
        ],
    ),
    "a step lands after the upgrade": (
        safeguards.version_in_each_patch_of_a_route,
        "a retired cluster gets no traffic",
        GRADUAL,
        [UPGRADE, wait_for("a split"), wait_for("a switch"), delay_write(0, 90), wait(110)],
    ),
    "the successor fails before the switch": (
        safeguards.holding_the_switch,
        "traffic turns only to what serves",
        PLAIN,
        [UPGRADE, wait_for("a switch"), restart(0, 20, False), restart_ray(), wait(80)],
    ),
    "a config that landed unseen is taken back": (
        safeguards.clearing_the_digest_before_a_send,
        "converges",
        PLAIN,
        [lose_rays_reply(0), set_config("v2"), wait(0.3), set_config("v1"), wait(20)],
    ),
    "the config changes while a step is overdue": (
        safeguards.waiting_for_a_report_newer_than_the_delivery,
        "traffic turns only to what serves",
        GRADUAL,
        [
            *(UPGRADE, wait_for("a split"), set_config(UNREADABLE), wait(8), set_config(FAILING), wait(3)),
            *(set_config("v1"), wait_for("no trial"), wait(30)),
        ],
    ),
    "the switch is slow to land": (
        safeguards.waiting_for_the_routes,
        "a cluster has its delay",
        PLAIN,
        [UPGRADE, wait_for("a switch"), delay_write(1, 10), wait(50)],
    ),
    "a request outlasts the delay": (
        safeguards.waiting_for_requests_in_flight,
        "requests are finished",
        PLAIN,
        [stream(50), UPGRADE, wait(70)],
    ),
    "traffic moves after the old cluster has recovered": (
        safeguards.limiting_each_step_of_traffic,
        "steps are small",
        ON_WORKERS,
        OLD_CLUSTER_RECOVERS,
    ),
    "capacity grows after the old cluster has recovered": (
        safeguards.limiting_the_surge,
        "steps are small",
        ON_WORKERS,
        OLD_CLUSTER_RECOVERS,
    ),
    "an upgrade with a generated token": pytest.param(
        safeguards.keeping_the_token,
        "the token stays",
        ServiceSetup(workers=0, ray_version="2.61.0"),
        [UPGRADE, wait(50)],
        marks=pytest.mark.slow,
    ),
}


@story
async def reaches_the_goal(setup, steps):
    async with after(setup, [SERVING, *steps]) as world:
        if fault := shortfall(world):
            raise BrokenPromise("converges", fault)


@pytest.mark.parametrize(
    ("take_out", "promise", "setup", "steps"), COUNTEREXAMPLES.values(), ids=COUNTEREXAMPLES
)
def test_a_history_passes_with_the_safeguard_and_fails_without(take_out, promise, setup, steps, monkeypatch):
    reaches_the_goal(setup=setup, steps=steps)

    take_out(monkeypatch.setattr)
    with pytest.raises(BrokenPromise) as caught:
        reaches_the_goal(setup=setup, steps=steps)
    assert caught.value.promise == promise


def test_the_deadline_is_no_explanation_of_a_mistake_in_the_spec(monkeypatch):
    history = ServiceSetup(workers=0, deadline=30), [SERVING, UPGRADE, set_config(FAILING), wait(45)]
    play(*history)

    safeguards.keeping_the_reason_past_the_deadline(monkeypatch.setattr)
    with pytest.raises(BrokenPromise, match="explains itself"):
        play(*history)
