"""When a fault-tolerant head gets a successor, and what that successor is told."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, deleted, node, view
from tests.unit.ray.test_node_loss import SILENT, cut_off
from trimtab.model.core import OUT_OF_SERVICE, Custom
from trimtab.planning.plan import Delete, Patch, Recheck
from trimtab.planning.requests import Outcome, ReadLog, Result
from trimtab.ray.cluster.fault_tolerance import fence
from trimtab.ray.cluster.fault_tolerance.fence import RUNNING_HEADS
from trimtab.ray.cluster.fault_tolerance.redis_store import GUARDED, PREDECESSORS

REDIS = {"redisAddress": "redis:6379"}


def tolerant(options=REDIS, **head):
    return ClusterHarness(
        ray_cluster(head={"template": template(**head)}, gcsFaultToleranceOptions=options)
    ).settle()


def adopted():
    harness = tolerant()
    harness.edit_pod(harness.head, {"metadata": {"annotations": {GUARDED: None, PREDECESSORS: None}}})
    del harness.cluster["metadata"]["annotations"][RUNNING_HEADS.key]
    return harness.settle()


def lose_head(harness):
    """Its pod stays Terminating, as on a real node that is cut off."""
    name = harness.head
    if deleted(cut_off(harness, name, node_list=SILENT)):
        harness.terminate(name)
    harness.settle()
    return name


def predecessors(harness):
    listed = harness.pods[harness.head]["metadata"]["annotations"][PREDECESSORS]
    return [entry.partition("/")[0] for entry in listed.split()]


def on_record(harness):
    return [each.name for each in RUNNING_HEADS.read(view(harness.cluster, Custom))]


def taint(harness, name):
    harness.nodes[name] = node(name, "Unknown", taints=[{"key": OUT_OF_SERVICE}])


def delete_node(harness, name):
    del harness.nodes[name]


releases = pytest.mark.parametrize("release", [taint, delete_node])


def test_a_lost_head_is_replaced_at_once_and_the_workers_stay():
    harness = tolerant()
    workers, first = harness.workers, lose_head(harness)
    assert (predecessors(harness), harness.workers) == ([first], workers)
    assert condition(harness.plan())["status"] == "True"

    harness.now += 20
    second = lose_head(harness)
    assert predecessors(harness) == [first, second]


def test_a_head_is_on_record_before_it_is_removed_or_succeeded():
    harness = tolerant()
    del harness.cluster["metadata"]["annotations"][RUNNING_HEADS.key]
    decided = cut_off(harness, harness.head, node_list=SILENT)
    (intent,) = decided.stages[0]
    assert harness.head in intent.changes["metadata"]["annotations"][RUNNING_HEADS.key]
    assert intent.if_unchanged
    assert (deleted(decided), created(decided)) == ([harness.head], [])


def test_a_head_on_a_healthy_node_stops_first_and_then_needs_no_fence():
    harness = tolerant()
    old = harness.head
    harness.terminate(old)
    assert harness.settle().named("head") == []
    assert condition(harness.plan())["reason"] == "HeadStopping"

    harness.edit_pod(old, {"status": {"phase": "Failed"}})
    assert predecessors(harness.settle()) == []
    assert on_record(harness) == [harness.head]


def test_a_head_deleted_by_force_is_fenced_until_its_node_has_had_time_to_stop_it():
    harness = tolerant()
    old = harness.head
    del harness.pods[old]
    assert predecessors(harness.settle()) == [old]
    assert harness.plan().wake_at == NOW + fence.SETTLE_SECONDS

    harness.now = NOW + fence.SETTLE_SECONDS
    assert (predecessors(harness.settle()), on_record(harness)) == ([], [harness.head])


def test_time_releases_nothing_on_a_silent_node_nor_just_after_its_return():
    harness = tolerant()
    old, where = harness.head, harness.node_of(harness.head)
    harness.silence(old, 1)
    del harness.pods[old]
    harness.settle().now += 3600
    assert predecessors(harness.settle()) == [old]

    harness.nodes[where] = node(where, since=harness.now - 5)
    assert predecessors(harness.settle()) == [old]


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
    harness = make()
    old, where = harness.head, harness.node_of(harness.head)
    lose_head(harness)
    if forced:
        del harness.pods[old]
    assert harness.settle().named("head") == ([] if forced else [old])
    ready = condition(harness.plan())
    assert ready["reason"] == "HeadNotFenced"
    assert all(words in ready["message"] for words in (old, where, obstacle, OUT_OF_SERVICE))

    release(harness, where)
    first = actions(harness.plan())[0]
    assert (type(first), first.key.name) == (Recheck, where)
    assert harness.settle().head != old


@pytest.mark.parametrize(
    ("make", "waits"), [(adopted, True), (lambda: tolerant({"backend": "rocksdb"}), False)]
)
def test_an_unguarded_head_that_vanishes_from_a_healthy_node(make, waits):
    harness = make()
    del harness.pods[harness.head]
    assert len(harness.settle().named("head")) == (0 if waits else 1)
    harness.now += fence.SETTLE_SECONDS
    assert len(harness.settle().named("head")) == 1


@releases
@pytest.mark.parametrize(("obstacle", "words"), [("refused", "CLIENT KILL"), ("hidden", "proxy")])
def test_a_successor_that_waits_says_why_and_is_released(obstacle, words, release):
    harness = tolerant()
    old = lose_head(harness)
    successor = harness.head
    harness.edit_pod(successor, {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    (request,) = (request for request in harness.plan().requests if isinstance(request, ReadLog))
    log = f"pip says hello\ntrimtab-fence: waiting for {old} ({obstacle})\n"
    harness.results[request] = Result(Outcome.ANSWERED, NOW, request.parse(log))
    message = condition(harness.plan())["message"]
    assert all(each in message for each in (old, words, OUT_OF_SERVICE))
    assert request.parse(log + "trimtab-fence: clear\n") is None

    release(harness, harness.node_of(old))
    assert (harness.settle().head, predecessors(harness)) == (successor, [])


def test_an_evicted_head_is_kept_waiting_while_most_nodes_are_silent():
    harness = tolerant()
    old = harness.head
    harness.terminate(old)
    cut_off(harness, old, *harness.workers)
    assert harness.settle().named("head") == []
    assert condition(harness.plan())["reason"] == "MostNodesUnreachable"


def test_a_record_from_another_cluster_counts_for_nothing():
    original = tolerant()
    assert on_record(original) == [original.head]
    original.cluster["metadata"]["uid"] = "another"
    assert on_record(original) == []


def test_a_cluster_without_fault_tolerance_keeps_no_record():
    harness = ClusterHarness().settle()
    assert RUNNING_HEADS.key not in harness.cluster["metadata"]["annotations"]
    assert actions(tolerant().plan(), Patch | Delete) == []
