"""Which workers are made, and which go."""

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.scene import NOW, Scene, actions, condition, created, deleted, node
from trimtab.model.meta import timestamp
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import CountRepair, Create, Delete
from trimtab.ray.settings import Settings

UNREADY = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
EVICTED = {"status": {"phase": "Failed", "reason": "Evicted", "containerStatuses": []}}


def settled(*groups, **spec):
    return Scene(ray_cluster(groups=list(groups), **spec)).settle()


def edit(scene, **fields):
    scene.cluster["spec"]["workerGroupSpecs"][0] |= fields


def label(pod, name):
    return pod["metadata"]["labels"][f"ray.io/{name}"]


@pytest.mark.parametrize(
    ("fields", "pods"),
    [
        ({"replicas": 3}, 3),
        ({"replicas": 0, "minReplicas": 2}, 2),
        ({"replicas": 9, "maxReplicas": 4}, 4),
        ({"replicas": -1}, 0),
        ({"replicas": 2, "numOfHosts": 3}, 6),
        ({"replicas": 2, "suspend": True}, 0),
    ],
)
def test_sizes(fields, pods):
    scene = settled(group(**fields))
    assert len(scene.workers) == scene.cluster["status"]["desiredWorkerReplicas"] == pods


def test_a_huge_group_is_made_a_part_at_a_time():
    assert len(created(Scene(ray_cluster(groups=[group(replicas=2**31 - 1)])).plan())) == 1 + 128


def test_unready_workers_go_first_and_then_the_newest():
    scene = settled(group(replicas=4))
    oldest, *_, newest = scene.workers
    scene.edit_pod(oldest, UNREADY)
    edit(scene, replicas=3)
    assert deleted(scene.plan()) == [oldest]
    edit(scene, replicas=2)
    assert set(scene.workers) - set(scene.settle().workers) == {oldest, newest}


def test_a_terminating_worker_does_not_count_and_gives_up_its_index():
    scene = settled(group(replicas=3))
    scene.terminate(scene.workers[1])
    (successor,) = created(scene.plan())
    assert label(successor, "worker-group-replica-index") == "1"


@pytest.mark.parametrize(("hosts", "unique"), [(2, False), (1, True)])
@pytest.mark.parametrize("release", ["its grace ends", "its node is silent", "its node is cordoned"])
def test_a_stopping_replica_keeps_its_index_until(release, hosts, unique):
    manifest = ray_cluster(groups=[group(replicas=1, numOfHosts=hosts)])
    scene = Scene(manifest, Settings(unique_replica_indices=unique)).settle()
    for name in scene.workers:
        scene.terminate(name)
    scene.now -= 30
    assert (created(scene.plan()), scene.plan().wake_at) == ([], NOW)
    for name in scene.workers:
        match release:
            case "its grace ends":
                scene.now = NOW
            case "its node is silent":
                scene.silence(name, 1)
            case "its node is cordoned":
                scene.nodes[scene.node_of(name)] = node(scene.node_of(name), unschedulable=True)
    assert len(created(scene.plan())) == hosts


def test_a_listed_worker_goes_before_its_replacement_comes():
    scene = settled(group())
    edit(scene, scaleStrategy={"workersToDelete": [scene.workers[0], scene.head, "stranger"]})
    decided = scene.plan()
    assert deleted(decided) == [scene.workers[0]]
    assert [type(action) for action in actions(decided, Create | Delete)] == [Delete, Create]


def test_under_autoscaling_only_listed_workers_go():
    scene = settled(group(replicas=3), enableInTreeAutoscaling=True)
    edit(scene, replicas=1)
    assert deleted(scene.plan()) == []
    edit(scene, scaleStrategy={"workersToDelete": scene.workers[:1]})
    assert deleted(scene.plan()) == scene.workers[:1]


def test_a_look_alike_is_neither_counted_nor_deleted():
    scene = settled(group())
    (owner,) = scene.pods[scene.head]["metadata"]["ownerReferences"]
    scene.edit_pod(
        scene.workers[0], {"metadata": {"ownerReferences": [owner | {"uid": "an earlier namesake"}]}}
    )
    edit(scene, replicas=0)
    assert len(scene.settle().workers) == 1


def test_a_worker_whose_ray_container_ended_is_replaced_though_a_sidecar_runs():
    scene = settled(group(replicas=1, template=template(restartPolicy="Never")))
    stop = {
        "exitCode": 137,
        "reason": "OOMKilled",
        "startedAt": timestamp(NOW - 500),
        "finishedAt": timestamp(NOW),
    }
    statuses = [
        {"name": "a-sidecar", "state": {"running": {}}},
        {"name": "ray", "state": {"terminated": stop}},
    ]
    scene.edit_pod(scene.workers[0], {"status": {"containerStatuses": statuses}})
    decided = scene.plan()
    assert (deleted(decided), len(created(decided))) == (scene.workers, 1)
    assert actions(decided, CountRepair) == []  # It had a long life, so there is nothing to pace.


def test_workers_that_keep_dying_young_are_replaced_ever_more_slowly_until_the_template_changes():
    scene = settled(group(replicas=1))
    scene.edit_pod(scene.workers[0], EVICTED)
    (strike,) = actions(scene.plan(), CountRepair)

    scene.backoffs[strike.retry_key] = Backoff(strike.cause, 3, NOW, NOW + 20, strike.fingerprint)
    decided = scene.plan()
    assert (actions(decided), decided.wake_at) == ([], NOW + 20)
    assert condition(decided)["reason"] == strike.cause.reason

    edit(scene, template=template(ray="2.61.1"))
    assert deleted(scene.plan()) == scene.workers


@pytest.mark.parametrize("fate", ["gone", "terminating", "listed", "failed"])
def test_a_replica_that_loses_one_host_is_replaced_whole(fate):
    scene = settled(group(replicas=2, numOfHosts=2))
    (victim, mate), others = scene.workers[:2], scene.workers[2:]
    match fate:
        case "gone":
            del scene.pods[victim]
        case "terminating":
            scene.terminate(victim)
        case "listed":
            edit(scene, scaleStrategy={"workersToDelete": [victim]})
        case "failed":
            scene.edit_pod(victim, EVICTED)
    decided = scene.plan()
    assert mate in deleted(decided)
    assert not set(others) & set(deleted(decided))
    assert created(decided) == []
    for name in (victim, mate):
        scene.pods.pop(name, None)
    decided = scene.plan()
    assert [label(pod, "replica-host-index") for pod in created(decided)] == ["0", "1"]
    assert {label(pod, "worker-group-replica-index") for pod in created(decided)} == {"0"}


def test_a_replica_whose_making_was_refused_halfway_is_completed_not_torn_down():
    scene = settled(group(replicas=1, numOfHosts=2))
    missing = scene.pods.pop(scene.workers[1])["metadata"]["name"]
    scene.backoffs["create/workers/small"] = Backoff(
        Cause("QuotaExceeded", ""), 1, NOW, NOW + 1, event="Failed"
    )
    decided = scene.plan()
    assert (deleted(decided), [pod["metadata"]["name"] for pod in created(decided)]) == ([], [missing])


def test_many_large_groups_share_one_pass():
    manifest = ray_cluster(groups=[group(f"g{number}", 500) for number in range(100)])
    assert len(created(Scene(manifest).plan())) == 1 + 128 + 99


def test_the_unlabelled_hosts_of_an_older_kuberay_are_kept_and_topped_up():
    scene = settled(group(replicas=2, numOfHosts=2))
    unlabelled = dict.fromkeys(["ray.io/worker-group-replica-name", "ray.io/replica-host-index"])
    for name in scene.workers:
        scene.edit_pod(name, {"metadata": {"labels": unlabelled, "annotations": None}})
    del scene.pods[scene.workers[0]]
    survivors = scene.workers
    assert scene.settle().workers[:3] == survivors
    assert len(scene.workers) == 4


def test_a_template_that_was_copied_from_a_pod_still_makes_separate_replicas():
    copied = template(metadata={"labels": {"ray.io/worker-group-replica-name": "small-abcde"}})
    assert len(settled(group(replicas=3, template=copied)).workers) == 3


def test_a_refused_deletion_holds_back_only_its_own_group():
    scene = settled(group("stuck"), group("other", 0))
    edit(scene, scaleStrategy={"workersToDelete": scene.workers[:1]})
    scene.cluster["spec"]["workerGroupSpecs"][1]["replicas"] = 1
    (delete,) = actions(scene.plan(), Delete)
    assert delete.blocking

    scene.backoffs[delete.retry_key] = Backoff(Cause("WriteRefused", ""), 1, NOW, NOW + 1, event="Failed")
    decided = scene.plan()
    assert not actions(decided, Delete)[0].blocking
    assert [label(pod, "group") for pod in created(decided)] == ["other"]


def test_an_old_pod_that_is_evicted_without_a_trace_did_not_die_young():
    scene = settled(group(replicas=1))
    ended = {"type": "Ready", "status": "False", "lastTransitionTime": timestamp(NOW)}
    scene.edit_pod(scene.workers[0], {"status": EVICTED["status"] | {"conditions": [ended]}})
    decided = scene.plan()
    assert (deleted(decided), actions(decided, CountRepair)) == (scene.workers, [])


def test_successors_that_keep_landing_on_a_cordoned_node_are_moved_ever_more_slowly():
    scene = settled(group(replicas=1))
    (worker,) = scene.workers
    fresh = {"metadata": {"creationTimestamp": timestamp(NOW)}, "status": {"containerStatuses": []}}
    scene.edit_pod(worker, fresh)
    scene.nodes[scene.node_of(worker)] = node(scene.node_of(worker), unschedulable=True)
    (strike,) = actions(scene.plan(), CountRepair)
    assert deleted(scene.plan()) == [worker]
    scene.backoffs[strike.retry_key] = Backoff(strike.cause, 3, NOW, NOW + 5, strike.fingerprint)
    assert deleted(scene.plan()) == []
