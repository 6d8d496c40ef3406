"""When a pod on a silent node is given up."""

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.scene import NOW, Scene, actions, condition, created, deleted, node
from trimtab.model.meta import timestamp
from trimtab.planning.plan import Delete, Patch, Recheck
from trimtab.planning.requests import HttpGet, Outcome, Result
from trimtab.ray.dashboard import nodes as dashboard
from trimtab.ray.settings import Settings

UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
OK = Result(Outcome.ANSWERED, NOW, 7)
SILENT = Result(Outcome.SILENT, NOW, unheard_since=NOW - 10)
JUST_SILENT = Result(Outcome.SILENT, NOW, unheard_since=NOW)
REFUSED = Result(Outcome.REFUSED, NOW, unheard_since=NOW - 10)
UNLISTED = Result(Outcome.ANSWERED, NOW, frozenset())
LISTED = Result(Outcome.ANSWERED, NOW, frozenset(f"10.0.0.{n}" for n in range(20)))


def cut_off(scene, *victims, seconds=30, knock=SILENT, roll_call=UNLISTED, witness=OK):
    for victim in victims:
        scene.silence(victim, seconds)
    for ask in scene.plan().requests:
        if isinstance(ask, HttpGet):
            own = knock if ask.pod.key.name in victims else witness
            scene.results[ask] = roll_call if ask.path == dashboard.NODES_PATH else own
    return scene.plan()


@pytest.mark.parametrize(
    ("knock", "roll_call", "witness", "lost"),
    [
        (SILENT, UNLISTED, OK, True),
        (REFUSED, REFUSED, OK, True),
        (SILENT, REFUSED, REFUSED, True),
        (REFUSED, REFUSED, REFUSED, False),
        (SILENT, SILENT, OK, True),
        (SILENT, LISTED, OK, False),
        (OK, UNLISTED, OK, False),
        (OK, SILENT, SILENT, False),
        (JUST_SILENT, UNLISTED, OK, False),
        (None, UNLISTED, OK, False),
        (SILENT, None, OK, False),
        (SILENT, SILENT, SILENT, False),
        (Result(Outcome.SILENT, NOW - 100, unheard_since=NOW - 200), UNLISTED, OK, False),
    ],
)
def test_ray_is_asked_first(knock, roll_call, witness, lost):
    scene = Scene().settle()
    victim = scene.workers[0]
    decided = cut_off(scene, victim, knock=knock, roll_call=roll_call, witness=witness)
    assert deleted(decided) == ([victim] if lost else [])
    assert len(created(decided)) == int(lost)
    assert scene.node_of(victim) in condition(decided)["message"]


def test_a_healthy_cluster_asks_nothing():
    assert list(Scene().settle().plan().requests) == []


@pytest.mark.parametrize(
    ("annotations", "settings", "grace"),
    [
        ({}, Settings(), 15),
        ({}, Settings(node_loss_grace=40), 40),
        ({"trimtab/node-loss-grace": "2m"}, Settings(), 120),
    ],
)
def test_the_grace(annotations, settings, grace):
    scene = Scene(ray_cluster(annotations=annotations), settings).settle()
    early = cut_off(scene, scene.workers[0], seconds=grace - 1)
    assert (deleted(early), early.wake_at) == ([], NOW + 1)
    assert deleted(cut_off(scene, scene.workers[0], seconds=grace)) == scene.workers[:1]


@pytest.mark.parametrize(
    ("toleration", "lost"),
    [
        (UNREACHABLE | {"tolerationSeconds": 300}, False),
        (UNREACHABLE, False),
        ({"operator": "Exists"}, False),
        (UNREACHABLE | {"tolerationSeconds": 20}, True),
        (UNREACHABLE | {"effect": "NoSchedule"}, True),
        ({"key": "gpu", "operator": "Exists"}, True),
    ],
)
def test_a_toleration_in_the_template_can_ask_for_longer(toleration, lost):
    scene = Scene(ray_cluster(groups=[group(template=template(tolerations=[toleration]))])).settle()
    decided = cut_off(scene, scene.workers[0])
    assert bool(deleted(decided)) == lost
    assert condition(decided)["reason"] == ("NodeLost" if lost else "NodeUnreachableTolerated")


@pytest.mark.parametrize(
    ("nodes", "silent", "held"), [(5, 3, True), (20, 12, True), (20, 11, False), (3, 2, False)]
)
def test_nothing_is_deleted_when_most_nodes_are_silent(nodes, silent, held):
    scene = Scene(ray_cluster(groups=[group(replicas=nodes - 1)])).settle()
    assert len(deleted(cut_off(scene, *scene.workers[:silent]))) == (0 if held else silent)


def test_the_last_node_to_return_from_a_mass_silence_is_given_time():
    scene = Scene(ray_cluster(groups=[group(replicas=3)])).settle()
    for worker in scene.workers[1:]:
        scene.nodes[scene.node_of(worker)] = node(scene.node_of(worker), since=NOW - 5)
    assert deleted(cut_off(scene, scene.workers[0], seconds=200)) == []
    for worker in scene.workers[1:]:
        scene.nodes[scene.node_of(worker)] = node(scene.node_of(worker), since=NOW - 61)
    assert deleted(scene.plan()) == scene.workers[:1]


def test_deleted_and_out_of_service_nodes_are_proof_once_rechecked():
    scene = Scene(
        ray_cluster(groups=[group(replicas=4, template=template(tolerations=[UNREACHABLE]))])
    ).settle()
    tainted, *gone = map(scene.node_of, scene.workers)
    scene.nodes[tainted] = node(tainted, taints=[{"key": "node.kubernetes.io/out-of-service"}])
    for name in gone:
        del scene.nodes[name]
    decided = scene.plan()
    assert sorted(deleted(decided)) == sorted(scene.workers)
    assert {check.key.name for check in actions(decided)[:4] if isinstance(check, Recheck)} == {
        tainted,
        *gone,
    }


def test_without_access_to_nodes_no_pod_is_lost():
    scene = Scene().settle()
    scene.nodes = None
    assert actions(scene.plan()) == []


def test_a_lost_head_leaves_its_service_first():
    scene = Scene().settle()
    decided = cut_off(scene, scene.head, roll_call=SILENT)
    assert [(type(action), action.key.name) for action in actions(decided, Patch | Delete)] == [
        (Patch, scene.head),
        (Delete, scene.head),
        (Patch, "demo"),
    ]


def test_a_head_whose_dashboard_answers_at_all_is_alive():
    scene = Scene().settle()
    assert deleted(cut_off(scene, scene.head, roll_call=Result(Outcome.FAILED, NOW, error="HTTP 401"))) == []


@pytest.mark.parametrize("force", [False, True])
def test_a_lost_pod_is_erased_only_on_request(force):
    scene = Scene(settings=Settings(force_delete_lost_pods=force)).settle()
    scene.terminate(scene.workers[0])
    assert [delete.force for delete in actions(cut_off(scene, scene.workers[0]), Delete)] == [True] * force


def test_a_lost_pod_holds_up_neither_suspension_nor_deletion():
    scene = Scene().settle()
    stuck = scene.workers[0]
    scene.terminate(stuck)
    scene.silence(stuck, 30)
    scene.cluster["spec"]["suspend"] = True
    assert scene.settle().cluster["status"]["state"] == "suspended"

    scene.cluster["metadata"]["deletionTimestamp"] = timestamp(NOW)
    (reference,) = scene.settle().pods[stuck]["metadata"]["ownerReferences"]
    assert (reference["uid"], reference["blockOwnerDeletion"]) == ("cluster-uid", False)
