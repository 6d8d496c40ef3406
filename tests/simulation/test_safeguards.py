"""Taking out any one safeguard breaks a promise. So each is needed, and the referee can see it go."""

import pytest

from tests.simulation.disruptions import set_autoscaling, set_hosts, set_image, set_strategy
from tests.simulation.histories import SHARD_SIZE, SHARDS, play, search
from tests.simulation.referee import BrokenPromise
from tests.simulation.safeguards import REMOVALS
from tests.simulation.steps import (
    add_look_alike,
    break_watches,
    cut_cable,
    delay_write,
    delete_cluster,
    delete_head,
    fail_pod,
    hold_watch,
    lose_node,
    lose_reply,
    partition,
    restart,
    rival_makes_head,
    scale,
    set_paused,
    set_quota,
    silence_most_nodes,
    stop_kubelet,
    suspend_after_write,
    swap_in_namesake,
    wait,
)
from tests.simulation.world import Setup

ALONE, LEADER = Setup(), Setup(lease=True)
RIVALS, WITH_STANDBY = Setup(operators=2), Setup(operators=2, lease=True)
READY, LEADER_QUITS = wait(8), restart(0, 80, True)

# For each safeguard: the promise that breaks without it, and a short history that shows how.
COUNTEREXAMPLES = {
    "derived_head_name": ("one head", ALONE, [delay_write(1, 50), wait(1)]),
    "recording_the_succession": ("each head a new name", ALONE, [READY, delete_head(True)]),
    "recheck_of_the_cluster": (
        "each head a new name",
        WITH_STANDBY,
        [
            wait(0.004),
            hold_watch(0, "rayclusters", 180),
            hold_watch(1, "rayclusters", 180),
            wait(20),
            delete_head(True),
            wait(8),
            delete_head(True),
            LEADER_QUITS,
        ],
    ),
    "recheck_of_the_head": (
        "one head",
        WITH_STANDBY,
        [READY, hold_watch(1, "pods", 80), delete_head(True), wait(8), LEADER_QUITS],
    ),
    "resource_version_on_intent": (
        "no lost update",
        ALONE,
        [READY, delay_write(0, 200), delete_head(True), wait(55), delete_head(True)],
    ),
    "removing_surplus_heads": ("converges", ALONE, [READY, rival_makes_head()]),
    "keeping_the_head_in_use": ("no pod deleted without cause", ALONE, [READY, rival_makes_head()]),
    "replacing_orphaned_workers": ("converges", ALONE, [READY, stop_kubelet(0)]),
    "ownership_filter": ("touches only its own", ALONE, [READY, add_look_alike(1)]),
    "uid_on_delete": (
        "touches only its own",
        ALONE,
        [READY, hold_watch(0, "pods", 25), swap_in_namesake(1, True), scale("a", 0)],
    ),
    "uid_on_patch": (
        "touches only its own",
        ALONE,
        [READY, delay_write(0, 20), lose_node(0, False), wait(1), swap_in_namesake(0, True), wait(30)],
    ),
    "pause": ("leaves alone", ALONE, [READY, set_paused(True), wait(1), scale("b", 1), wait(1)]),
    "replies_feed_the_cache": (
        "no pod made without cause",
        ALONE,
        [READY, hold_watch(0, "pods", 25), scale("a", 3)],
    ),
    "burial_of_deleted_objects": (
        "sees its own writes",
        ALONE,
        [READY, fail_pod(1), wait(0.001), hold_watch(0, "pods", 25)],
    ),
    "read_back_of_unanswered_writes": (
        "no pod made without cause",
        ALONE,
        [READY, hold_watch(0, "pods", 25), lose_reply(0), scale("a", 3), wait(20)],
    ),
    "rereading_an_object_that_keeps_calling_for_action": (
        "patient",
        RIVALS,
        [READY, hold_watch(1, "rayclusters", 80), scale("b", 2)],
    ),
    "listing_again_after_expiry": ("converges", ALONE, [READY, break_watches(0, True), scale("a", 3)]),
    "lease_guard": (
        "no write past the renew deadline",
        LEADER,
        [READY, suspend_after_write(0), scale("a", 4), wait(1)],
    ),
    "term_cancellation": ("a standby is idle", LEADER, [READY, stop_kubelet(0), wait(55), partition(0, 80)]),
    "waiting_for_the_lease_to_expire": (
        "no write past the renew deadline",
        WITH_STANDBY,
        [wait(20), scale("a", 4)],
    ),
    "backoff_after_refusal": ("patient", ALONE, [set_quota(1), wait(20)]),
    "asking_ray_first": ("doubt is not death", ALONE, [READY, stop_kubelet(1)]),
    "mass_silence_hold": ("doubt is not death", ALONE, [READY, silence_most_nodes(0), wait(90)]),
    "node_loss_grace": ("doubt is not death", ALONE, [READY, cut_cable(1)]),
    "recheck_of_the_node": (
        "no pod deleted without cause",
        ALONE,
        [READY, hold_watch(0, "nodes", 180), lose_node(1, True), scale("b", 4), scale("a", 4)],
    ),
    "not_counting_terminating_workers": ("converges", ALONE, [READY, cut_cable(1)]),
    "deleting_before_replacing": ("no pod made without cause", ALONE, [READY, cut_cable(1)]),
    "taking_a_lost_head_out_of_its_service": ("converges", ALONE, [READY, cut_cable(0)]),
    "releasing_lost_pods_from_foreground_deletion": (
        "converges",
        ALONE,
        [READY, cut_cable(1), delete_cluster(True)],
    ),
    "leaving_the_choice_of_victims_to_the_autoscaler": (
        "no pod deleted without cause",
        ALONE,
        [set_autoscaling(True), READY, scale("a", 1), READY],
    ),
    "removing_replicas_whole": ("converges", ALONE, [set_hosts("a", 2), READY, fail_pod(1)]),
    "waiting_for_new_pods_in_a_roll": (
        "no pod deleted without cause",
        ALONE,
        [set_strategy("Rolling"), READY, set_image("a", "-py311")],
    ),
}


@pytest.mark.parametrize("safeguard", REMOVALS)
def test_a_history_passes_with_the_safeguard_and_fails_without(safeguard, monkeypatch):
    promise, setup, steps = COUNTEREXAMPLES[safeguard]
    play(setup, steps)

    REMOVALS[safeguard](monkeypatch.setattr)
    with pytest.raises(BrokenPromise) as caught:
        play(setup, steps)
    assert caught.value.promise == promise


@pytest.mark.slow
@pytest.mark.timeout(3600)  # A rare race may not come up before the last shard.
@pytest.mark.parametrize("safeguard", REMOVALS)
def test_the_ten_thousand_histories_notice_that_it_is_gone(safeguard, monkeypatch):
    REMOVALS[safeguard](monkeypatch.setattr)
    with pytest.raises(BrokenPromise) as caught:
        for shard in SHARDS:
            search(SHARD_SIZE, random_seed=shard, shrink=False)
    assert caught.value.promise != "stays up", "the removal itself is broken"
