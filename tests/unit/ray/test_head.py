"""One head, and a new name for each."""

from copy import deepcopy

import pytest

from tests.support.manifests import ray_cluster
from tests.unit.ray.scene import NOW, Scene, actions, condition, created, deleted
from trimtab.model.meta import timestamp
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import Create, Delete, Patch, Recheck
from trimtab.ray.cluster.planner import plan


def add_rival(scene, created_at, **changes):
    scene.pods["rival"] = deepcopy(scene.pods[scene.head])
    metadata = {
        "name": "rival",
        "uid": "rival",
        "annotations": None,
        "creationTimestamp": timestamp(created_at),
    }
    scene.edit_pod("rival", {"metadata": metadata | changes})


def test_every_writer_derives_the_same_name_and_checks_that_its_view_is_current():
    scene = Scene(ray_cluster(groups=[]))
    plans = [plan(scene.observed(seed=seed, now=NOW + seed), scene.settings) for seed in (1, 2)]
    assert created(plans[0]) == created(plans[1])
    recheck, create = actions(plans[0])[-2:]
    assert (recheck.seen.uid, create.noun) == ("cluster-uid", "HeadPod")


def test_the_name_of_the_first_head_never_changes():
    # During an upgrade, an old and a new Trimtab must agree on it.
    assert Scene().settle().head == "demo-head-gzsrd"


def test_each_head_has_a_new_name_even_if_the_annotation_is_lost():
    scene, names = Scene().settle(), set()
    for turn in range(6):
        names.add(scene.head)
        if turn == 3:
            scene.cluster["metadata"]["annotations"].clear()
            assert actions(scene.plan()) == []
        del scene.pods[scene.head]
        scene.settle()
    assert len(names) == 6


def test_an_annotation_copied_from_another_cluster_does_not_unseat_the_head():
    other = Scene()
    other.cluster["metadata"]["uid"] = "other"
    del other.settle().pods[other.head]
    scene = Scene().settle()
    scene.cluster["metadata"]["annotations"] = other.settle().cluster["metadata"]["annotations"]
    assert actions(scene.plan()) == []


def test_a_head_that_the_cache_lacks_is_looked_for_before_it_is_succeeded():
    scene = Scene().settle()
    missing = scene.pods.pop(scene.head)["metadata"]["name"]
    recheck, intent = actions(scene.plan())
    assert (recheck.key.name, recheck.seen) == (missing, None)
    assert intent.if_unchanged


def test_workers_of_a_replaced_head_go_unless_they_were_still_waiting():
    scene = Scene().settle()
    _joined, waiting = scene.workers
    scene.edit_pod(waiting, {"status": {"phase": "Pending", "containerStatuses": []}})
    del scene.pods[scene.head]
    assert scene.settle().workers[0] == waiting
    assert len(scene.workers) == 2


@pytest.mark.parametrize("rival_age", [5000, 1])
def test_the_head_in_use_stays_and_the_surplus_leaves_the_service_before_it_goes(rival_age):
    scene = Scene().settle()
    add_rival(scene, NOW - rival_age)
    scene.cluster["spec"]["workerGroupSpecs"][0]["replicas"] = 3
    decided = scene.plan()
    unlist, delete, create = actions(decided, Patch | Delete | Create)
    assert (unlist.key.name, delete.key.name, create.noun) == ("rival", "rival", "WorkerPod")
    assert unlist.changes["metadata"]["labels"] == {"ray.io/node-type": "retired-head"}
    assert {check.key.name for check in actions(decided, Recheck)} == {"demo", scene.named("head")[0]}


def test_a_rival_that_keeps_making_heads_is_reported_and_not_fought_at_speed():
    scene = Scene().settle()
    add_rival(scene, NOW)
    scene.backoffs["surplus-heads"] = Backoff(Cause("SurplusHead", ""), 3, NOW, NOW + 5)
    decided = scene.plan()
    assert (deleted(decided), decided.wake_at) == ([], NOW + 5)
    assert condition(decided)["reason"] == "SurplusHead"
    assert condition(decided, "Contested")["reason"] == "RivalOperator"


def test_an_unowned_head_is_reported_and_not_touched():
    scene = Scene().settle()
    add_rival(scene, NOW, ownerReferences=None)
    decided = scene.plan()
    assert actions(decided) == []
    assert condition(decided)["reason"] == "ForeignHead"


def test_the_annotation_can_forbid_another_head():
    scene = Scene(ray_cluster(annotations={"ray.io/disable-provisioned-head-restart": "true"})).settle()
    del scene.pods[scene.head]
    assert scene.settle().named("head") == []
    assert condition(scene.plan())["reason"] == "HeadRestartDisabled"


def test_state_stays_ready_while_the_condition_tells_the_truth():
    scene = Scene().settle()
    scene.terminate(scene.head)
    decided = scene.plan()
    assert (decided.status["state"], condition(decided)["status"]) == ("ready", "False")
    assert condition(decided, "HeadPodReady")["reason"] == "HeadPodNotFound"


def test_a_cluster_that_multikueue_manages_is_not_touched():
    decided = Scene(ray_cluster(managedBy="kueue.x-k8s.io/multikueue")).plan()
    assert (actions(decided), decided.status) == ([], None)


def test_suspension_is_recorded_first_and_cannot_be_interrupted():
    scene = Scene().settle()
    scene.cluster["spec"]["suspend"] = True
    decided = scene.plan()
    assert actions(decided)[0].subresource == "status"

    scene.cluster["status"], scene.cluster["spec"]["suspend"] = decided.status, False
    assert sorted(deleted(scene.plan())) == sorted(scene.pods)


def test_only_an_explicit_false_resumes():
    scene = Scene(ray_cluster(suspend=True)).settle()
    del scene.cluster["spec"]["suspend"]
    assert scene.settle().pods == {}
    scene.cluster["spec"]["suspend"] = False
    assert len(scene.settle().pods) == 3


def test_a_paused_cluster_does_not_commit_to_a_suspension():
    scene = Scene().settle()
    scene.cluster["metadata"]["annotations"]["trimtab/paused"] = "true"
    scene.cluster["spec"]["suspend"] = True
    assert condition(scene.plan(), "RayClusterSuspending")["status"] == "False"
