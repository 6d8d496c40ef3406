"""One head, and a new name for each."""

from copy import deepcopy

import pytest

from tests.support.manifests import ray_cluster
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, deleted
from trimtab.model.meta import timestamp
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import Create, Delete, Patch, Recheck
from trimtab.ray.cluster.planner import plan


def add_second_head(harness, created_at, **changes):
    harness.pods["second"] = deepcopy(harness.pods[harness.head])
    metadata = {
        "name": "second",
        "uid": "second",
        "annotations": None,
        "creationTimestamp": timestamp(created_at),
    }
    harness.edit_pod("second", {"metadata": metadata | changes})


def test_every_writer_derives_the_same_name_and_checks_that_its_view_is_current():
    harness = ClusterHarness(ray_cluster(groups=[]))
    plans = [plan(harness.observed(seed=seed, now=NOW + seed), harness.settings) for seed in (1, 2)]
    assert created(plans[0]) == created(plans[1])
    recheck, create = actions(plans[0])[-2:]
    assert (recheck.seen.uid, create.noun) == ("cluster-uid", "HeadPod")


def test_the_name_of_the_first_head_never_changes():
    # During an upgrade, an old and a new Trimtab must agree on it.
    assert ClusterHarness().settle().head == "demo-head-gzsrd"


def test_each_head_has_a_new_name_even_if_the_annotation_is_lost():
    harness, names = ClusterHarness().settle(), set()
    for turn in range(6):
        names.add(harness.head)
        if turn == 3:
            harness.cluster["metadata"]["annotations"].clear()
            assert actions(harness.plan()) == []
        del harness.pods[harness.head]
        harness.settle()
    assert len(names) == 6


def test_an_annotation_copied_from_another_cluster_does_not_unseat_the_head():
    other = ClusterHarness()
    other.cluster["metadata"]["uid"] = "other"
    del other.settle().pods[other.head]
    harness = ClusterHarness().settle()
    harness.cluster["metadata"]["annotations"] = other.settle().cluster["metadata"]["annotations"]
    assert actions(harness.plan()) == []


def test_a_head_that_the_cache_lacks_is_looked_for_before_it_is_succeeded():
    harness = ClusterHarness().settle()
    missing = harness.pods.pop(harness.head)["metadata"]["name"]
    recheck, intent = actions(harness.plan())
    assert (recheck.key.name, recheck.seen) == (missing, None)
    assert intent.if_unchanged


def test_workers_of_a_replaced_head_go_unless_they_were_still_waiting():
    harness = ClusterHarness().settle()
    _joined, waiting = harness.workers
    harness.edit_pod(waiting, {"status": {"phase": "Pending", "containerStatuses": []}})
    del harness.pods[harness.head]
    assert harness.settle().workers[0] == waiting
    assert len(harness.workers) == 2


@pytest.mark.parametrize(
    "end",
    [
        lambda harness: setattr(harness, "now", NOW + 600),
        lambda harness: harness.edit_pod(harness.head, {"status": {"containerStatuses": []}}),
        lambda harness: harness.silence(harness.head, 30),
    ],
    ids=["its time is up", "Ray stops", "its node dies"],
)
def test_a_deleted_head_with_a_long_grace_period_keeps_its_workers_until_it_is_done(end):
    harness = ClusterHarness().settle()
    head, workers = harness.head, harness.workers
    deletion = {"deletionTimestamp": timestamp(NOW + 600), "deletionGracePeriodSeconds": 600}
    harness.edit_pod(head, {"metadata": deletion})
    decided = harness.plan()
    assert (actions(decided), decided.wake_at) == ([], NOW + 600)
    assert condition(decided)["reason"] == "HeadStopping"
    end(harness)
    assert harness.settle().head != head
    assert not set(workers) & set(harness.workers)


@pytest.mark.parametrize("age", [5000, 1])
def test_the_head_in_use_stays_and_the_surplus_leaves_the_service_before_it_goes(age):
    harness = ClusterHarness().settle()
    add_second_head(harness, NOW - age)
    harness.cluster["spec"]["workerGroupSpecs"][0]["replicas"] = 3
    decided = harness.plan()
    retire, delete, create = actions(decided, Patch | Delete | Create)
    assert (retire.key.name, delete.key.name, create.noun) == ("second", "second", "WorkerPod")
    assert retire.changes["metadata"]["labels"] == {"ray.io/node-type": "retired-head"}
    assert {check.key.name for check in actions(decided, Recheck)} == {"demo", harness.named("head")[0]}


def test_an_operator_that_keeps_making_heads_is_reported_and_not_fought_at_speed():
    harness = ClusterHarness().settle()
    add_second_head(harness, NOW)
    harness.backoffs["surplus-heads"] = Backoff(Cause("SurplusHead", ""), 3, NOW, NOW + 5)
    decided = harness.plan()
    assert (deleted(decided), decided.wake_at) == ([], NOW + 5)
    assert condition(decided)["reason"] == "SurplusHead"
    assert condition(decided, "Contested")["reason"] == "RivalOperator"


def test_an_unowned_head_is_reported_and_not_touched():
    harness = ClusterHarness().settle()
    add_second_head(harness, NOW, ownerReferences=None)
    decided = harness.plan()
    assert actions(decided) == []
    assert condition(decided)["reason"] == "ForeignHead"


def test_the_annotation_can_forbid_another_head():
    harness = ClusterHarness(
        ray_cluster(annotations={"ray.io/disable-provisioned-head-restart": "true"})
    ).settle()
    del harness.pods[harness.head]
    assert harness.settle().named("head") == []
    assert condition(harness.plan())["reason"] == "HeadRestartDisabled"


def test_state_stays_ready_while_the_condition_tells_the_truth():
    harness = ClusterHarness().settle()
    harness.terminate(harness.head)
    decided = harness.plan()
    assert (decided.status["state"], condition(decided)["status"]) == ("ready", "False")
    assert condition(decided, "HeadPodReady")["reason"] == "HeadPodNotFound"


def test_a_cluster_that_multikueue_manages_is_not_touched():
    decided = ClusterHarness(ray_cluster(managedBy="kueue.x-k8s.io/multikueue")).plan()
    assert (actions(decided), decided.status) == ([], None)


def test_suspension_is_recorded_first_and_cannot_be_interrupted():
    harness = ClusterHarness().settle()
    harness.cluster["spec"]["suspend"] = True
    decided = harness.plan()
    assert actions(decided)[0].subresource == "status"

    harness.cluster["status"], harness.cluster["spec"]["suspend"] = decided.status, False
    assert sorted(deleted(harness.plan())) == sorted(harness.pods)


def test_only_an_explicit_false_resumes():
    harness = ClusterHarness(ray_cluster(suspend=True)).settle()
    del harness.cluster["spec"]["suspend"]
    assert harness.settle().pods == {}
    harness.cluster["spec"]["suspend"] = False
    assert len(harness.settle().pods) == 3


def test_a_paused_cluster_does_not_commit_to_a_suspension():
    harness = ClusterHarness().settle()
    harness.cluster["metadata"]["annotations"]["trimtab/paused"] = "true"
    harness.cluster["spec"]["suspend"] = True
    assert condition(harness.plan(), "RayClusterSuspending")["status"] == "False"


def test_the_status_comes_to_rest_under_a_crd_that_drops_its_causes():
    harness = ClusterHarness().settle()
    harness.cluster["spec"]["suspend"] = True
    stored = harness.settle().cluster["status"]
    assert stored.pop("causes")
    harness.now += 60
    assert {name: value for name, value in harness.plan().status.items() if name != "causes"} == stored
