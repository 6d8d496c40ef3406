"""When a fault-tolerant head gets a successor, and what that successor is told."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.scene import NOW, Scene, actions, condition, created, deleted, node, view
from tests.unit.ray.test_node_loss import SILENT, cut_off
from trimtab.model.core import OUT_OF_SERVICE, Custom
from trimtab.planning.plan import Delete, Patch, Recheck
from trimtab.planning.requests import Outcome, ReadLog, Result
from trimtab.ray.cluster.fault_tolerance import fence, head_records
from trimtab.ray.cluster.fault_tolerance.redis_store import GUARDED, PREDECESSORS

REDIS = {"redisAddress": "redis:6379"}


def tolerant(options=REDIS, **head):
    return Scene(ray_cluster(head={"template": template(**head)}, gcsFaultToleranceOptions=options)).settle()


def adopted():
    scene = tolerant()
    scene.edit_pod(scene.head, {"metadata": {"annotations": {GUARDED: None, PREDECESSORS: None}}})
    del scene.cluster["metadata"]["annotations"][head_records.ANNOTATION]
    return scene.settle()


def lose_head(scene):
    """Its pod stays Terminating, as on a real node that is cut off."""
    name = scene.head
    if deleted(cut_off(scene, name, roll_call=SILENT)):
        scene.terminate(name)
    scene.settle()
    return name


def predecessors(scene):
    listed = scene.pods[scene.head]["metadata"]["annotations"][PREDECESSORS]
    return [entry.partition("/")[0] for entry in listed.split()]


def on_record(scene):
    return [each.name for each in head_records.read(view(scene.cluster, Custom))]


def taint(scene, name):
    scene.nodes[name] = node(name, "Unknown", taints=[{"key": OUT_OF_SERVICE}])


def delete_node(scene, name):
    del scene.nodes[name]


releases = pytest.mark.parametrize("release", [taint, delete_node])


def test_a_lost_head_is_replaced_at_once_and_the_workers_stay():
    scene = tolerant()
    workers, first = scene.workers, lose_head(scene)
    assert (predecessors(scene), scene.workers) == ([first], workers)
    assert condition(scene.plan())["status"] == "True"

    scene.now += 20
    second = lose_head(scene)
    assert predecessors(scene) == [first, second]


def test_a_head_is_on_record_before_it_is_removed_or_succeeded():
    scene = tolerant()
    del scene.cluster["metadata"]["annotations"][head_records.ANNOTATION]
    decided = cut_off(scene, scene.head, roll_call=SILENT)
    (intent,) = decided.stages[0]
    assert scene.head in intent.changes["metadata"]["annotations"][head_records.ANNOTATION]
    assert intent.if_unchanged
    assert (deleted(decided), created(decided)) == ([scene.head], [])


def test_a_head_on_a_healthy_node_stops_first_and_then_needs_no_fence():
    scene = tolerant()
    old = scene.head
    scene.terminate(old)
    assert scene.settle().named("head") == []
    assert condition(scene.plan())["reason"] == "HeadStopping"

    scene.edit_pod(old, {"status": {"phase": "Failed"}})
    assert predecessors(scene.settle()) == []
    assert on_record(scene) == [scene.head]


def test_a_head_deleted_by_force_is_fenced_until_its_node_has_had_time_to_stop_it():
    scene = tolerant()
    old = scene.head
    del scene.pods[old]
    assert predecessors(scene.settle()) == [old]
    assert scene.plan().wake_at == NOW + fence.SETTLE_SECONDS

    scene.now = NOW + fence.SETTLE_SECONDS
    assert (predecessors(scene.settle()), on_record(scene)) == ([], [scene.head])


def test_time_releases_nothing_on_a_silent_node_nor_just_after_its_return():
    scene = tolerant()
    old, where = scene.head, scene.node_of(scene.head)
    scene.silence(old, 1)
    del scene.pods[old]
    scene.settle().now += 3600
    assert predecessors(scene.settle()) == [old]

    scene.nodes[where] = node(where, since=scene.now - 5)
    assert predecessors(scene.settle()) == [old]


@releases
@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.parametrize(
    ("make", "obstacle"),
    [
        (adopted, "made without a guard"),
        (lambda: tolerant(container={"command": ["ray start --head --block"]}), "own command"),
        (lambda: tolerant(hostNetwork=True), "host's network"),
        (lambda: tolerant({"backend": "rocksdb"}), "volume"),
    ],
)
def test_without_a_fence_there_is_no_successor_until_the_release(make, obstacle, forced, release):
    scene = make()
    old, where = scene.head, scene.node_of(scene.head)
    lose_head(scene)
    if forced:
        del scene.pods[old]
    assert scene.settle().named("head") == ([] if forced else [old])
    ready = condition(scene.plan())
    assert ready["reason"] == "HeadNotFenced"
    assert all(words in ready["message"] for words in (old, where, obstacle, OUT_OF_SERVICE))

    release(scene, where)
    first = actions(scene.plan())[0]
    assert (type(first), first.key.name) == (Recheck, where)
    assert scene.settle().head != old


@pytest.mark.parametrize(
    ("make", "waits"), [(adopted, True), (lambda: tolerant({"backend": "rocksdb"}), False)]
)
def test_an_unguarded_head_that_vanishes_from_a_healthy_node(make, waits):
    scene = make()
    del scene.pods[scene.head]
    assert len(scene.settle().named("head")) == (0 if waits else 1)
    scene.now += fence.SETTLE_SECONDS
    assert len(scene.settle().named("head")) == 1


@releases
@pytest.mark.parametrize(("obstacle", "words"), [("refused", "CLIENT KILL"), ("hidden", "proxy")])
def test_a_successor_that_waits_says_why_and_is_released(obstacle, words, release):
    scene = tolerant()
    old = lose_head(scene)
    successor = scene.head
    scene.edit_pod(successor, {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    (ask,) = (ask for ask in scene.plan().requests if isinstance(ask, ReadLog))
    log = f"pip says hello\ntrimtab-fence: waiting for {old} ({obstacle})\n"
    scene.results[ask] = Result(Outcome.ANSWERED, NOW, ask.parse(log))
    message = condition(scene.plan())["message"]
    assert all(each in message for each in (old, words, OUT_OF_SERVICE))
    assert ask.parse(log + "trimtab-fence: clear\n") is None

    release(scene, scene.node_of(old))
    assert (scene.settle().head, predecessors(scene)) == (successor, [])


def test_an_evicted_head_is_kept_waiting_while_most_nodes_are_silent():
    scene = tolerant()
    old = scene.head
    scene.terminate(old)
    cut_off(scene, old, *scene.workers)
    assert scene.settle().named("head") == []
    assert condition(scene.plan())["reason"] == "MostNodesUnreachable"


def test_a_record_from_another_cluster_counts_for_nothing():
    original = tolerant()
    assert on_record(original) == [original.head]
    original.cluster["metadata"]["uid"] = "another"
    assert on_record(original) == []


def test_a_cluster_without_fault_tolerance_keeps_no_record():
    scene = Scene().settle()
    assert head_records.ANNOTATION not in scene.cluster["metadata"]["annotations"]
    assert actions(tolerant().plan(), Patch | Delete) == []
