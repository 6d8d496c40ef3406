"""When a worker is drained, and when it goes."""

import json
import shlex
from dataclasses import replace

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.scene import NOW, Scene, actions, condition, created, deleted, node
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import CountRepair, Delete, Patch
from trimtab.planning.requests import HttpSend, Outcome, Result, SecretKey
from trimtab.ray.dashboard import nodes

REFUSED = Result(Outcome.REFUSED, NOW, error="refused", failing_since=NOW)
REFUSED_AGAIN = replace(REFUSED, at=NOW + 3)
NO_SUCH_JOB = Result(Outcome.FAILED, NOW, error="HTTP 404", failing_since=NOW, http_status=404)
SPOT = {"key": "cloud.google.com/impending-node-termination", "effect": "NoSchedule"}


class RayScene(Scene):
    """With a dashboard that answers every question as its attributes say. None is no answer yet."""

    def __init__(self, *groups, **spec):
        self.jobs = self.actors = self.job = self.submission = self.roll = None
        super().__init__(ray_cluster(groups=list(groups) or None, **spec))
        self.settle()
        self.jobs, self.actors, self.job = self.said(True), self.said(False), self.said(False)

    def said(self, value):
        return Result(Outcome.ANSWERED, self.now, value)

    def plan(self):
        self.results = {}
        for _ in range(3):
            requests = super().plan().requests
            self.results |= {ask: self._answer(ask) for ask in requests if hasattr(ask, "path")}
        return super().plan()

    def _answer(self, ask):
        return {
            nodes.A_RUNNING_JOB_PATH: self.jobs,
            nodes.A_LIVE_ACTOR_PATH: self.actors,
            nodes.NODES_PATH: self.roll,
            nodes.JOBS_PATH: self.submission,
        }.get(ask.path, self.job)

    def edit(self, **fields):
        self.cluster["spec"]["workerGroupSpecs"][0] |= fields
        return self

    def mark_node(self, pod, **spec):
        self.nodes[self.node_of(pod)] = node(self.node_of(pod), **spec)
        return self

    def let_go(self, *names):
        stay = (pod for name, pod in self.pods.items() if name not in names)
        self.roll = self.said({pod["status"]["podIP"] for pod in stay})

    def order(self, name):
        return json.loads(self.pods[name]["metadata"]["annotations"].get("trimtab/drain", "null"))


def calls(decided):
    return [ask for ask in decided.requests if isinstance(ask, HttpSend)]


def draining():
    scene = RayScene().edit(replicas=1).settle()
    return scene, scene.workers[1]


@pytest.mark.parametrize(
    ("jobs", "actors", "action"),
    [
        (True, False, Patch),
        (False, True, Patch),
        (True, None, Patch),
        (True, REFUSED, Patch),
        (False, False, Delete),
        (REFUSED, REFUSED, Delete),
        (False, None, None),
    ],
)
def test_a_worker_is_drained_only_if_something_runs_in_the_cluster(jobs, actors, action):
    scene = RayScene().edit(replicas=1)
    scene.jobs, scene.actors = (
        scene.said(each) if isinstance(each, bool) else each for each in (jobs, actors)
    )
    decided = scene.plan()
    assert [type(each) for each in actions(decided)] == ([action] if action else [])
    assert calls(decided) == []  # Not before the order is on record.


def test_ray_is_told_once_for_all_the_workers_that_go_together():
    scene = RayScene(group(replicas=3), annotations={"trimtab/drain-timeout": "2m"}).edit(replicas=1).settle()
    scene.job = NO_SUCH_JOB
    decided = scene.plan()
    (call,) = calls(decided)
    job = json.loads(call.body)
    assert shlex.split(job["entrypoint"])[3:] == [f"{(NOW + 120) * 1000:.0f}", *sorted(scene.workers[1:])]
    assert job["submission_id"] == scene.order(scene.workers[1])["job"]
    assert (call.pod.key.name, call.token) == (scene.head, SecretKey("demo", "auth_token"))
    assert (actions(decided), decided.wake_at) == ([], NOW + 120)
    assert condition(decided)["status"] == condition(decided, "WorkersDraining")["status"] == "True"

    scene.job = scene.said(False)
    assert calls(scene.plan()) == []


@pytest.mark.parametrize("end", ["let go", "restarted", "deadline", "job failed", "no roll", "not submitted"])
def test_a_drain_ends(end):
    scene, victim = draining()
    scene.now += 5
    scene.let_go()
    assert deleted(scene.plan()) == []
    match end:
        case "let go":
            scene.let_go(victim)
        case "restarted":
            scene.pods[victim]["status"]["containerStatuses"][0]["restartCount"] = 1
        case "deadline":
            scene.now = NOW + 300
        case "job failed":
            scene.job = scene.said(True)
        case "no roll":
            scene.roll = REFUSED_AGAIN
        case "not submitted":
            scene.job, scene.submission = NO_SUCH_JOB, REFUSED_AGAIN
    assert deleted(scene.plan()) == [victim]


def test_neither_a_blip_nor_an_old_roll_call_ends_a_drain():
    scene, _ = draining()
    scene.roll = REFUSED
    scene.now += 10
    assert deleted(scene.plan()) == []
    scene.roll = Result(Outcome.ANSWERED, NOW - 1, frozenset())
    assert deleted(scene.plan()) == []


@pytest.mark.parametrize("case", ["listed", "no timeout", "group suspended", "suspended", "not started"])
def test_these_go_at_once_from_a_busy_cluster(case):
    scene = RayScene(group(replicas=1))
    match case:
        case "listed":
            scene.edit(scaleStrategy={"workersToDelete": scene.workers})
        case "no timeout":
            scene.edit(replicas=0).cluster["metadata"]["annotations"]["trimtab/drain-timeout"] = "0"
        case "group suspended":
            scene.edit(suspend=True)
        case "suspended":
            scene.cluster["spec"]["suspend"] = True
        case "not started":
            scene.edit(replicas=0).edit_pod(scene.workers[0], {"status": {"containerStatuses": []}})
    assert scene.workers[0] in deleted(scene.plan())


def test_a_removed_group_is_drained():
    scene = RayScene()
    scene.cluster["spec"]["workerGroupSpecs"] = []
    assert [scene.order(name)["firm"] for name in scene.settle().workers] == [True, True]
    scene.let_go(scene.workers[0])
    assert deleted(scene.plan()) == scene.workers[:1]


def test_an_order_that_cannot_be_recorded_blocks_no_removal():
    scene = RayScene().edit(replicas=1)
    scene.backoffs["drain"] = Backoff(Cause("WriteRefused", ""), 1, NOW, NOW + 1, event="Failed")
    assert deleted(scene.plan()) == scene.workers[1:]


def test_a_drain_is_seen_through_though_the_group_grows_again():
    scene, victim = draining()
    assert actions(scene.edit(replicas=2).plan()) == []
    scene.let_go(victim)
    assert (deleted(scene.plan()), len(created(scene.plan()))) == ([victim], 1)


@pytest.mark.parametrize("garbage", ["", "{", '{"job": "../../api/serve"}', "[]"])
def test_an_order_that_does_not_parse_counts_for_nothing(garbage):
    scene = RayScene()
    scene.edit_pod(scene.workers[0], {"metadata": {"annotations": {"trimtab/drain": garbage}}})
    assert (actions(scene.plan()), scene.plan().requests) == ([], [])


def test_the_hosts_of_a_replica_go_together_when_the_last_is_done():
    scene = RayScene(group(replicas=1, numOfHosts=2, template=template(restartPolicy="Never")))
    first, second = scene.workers
    scene.mark_node(first, unschedulable=True).settle()
    assert scene.order(first) == scene.order(second) is not None
    scene.edit_pod(first, {"status": {"phase": "Succeeded"}})
    assert actions(scene.plan()) == []
    scene.let_go(first, second)
    decided = scene.plan()
    assert (set(deleted(decided)), len(created(decided)), actions(decided, CountRepair)) == (
        {first, second},
        2,
        [],
    )


@pytest.mark.parametrize(
    ("marks", "pod_spec", "drained"),
    [
        ({"unschedulable": True}, {}, True),
        ({"taints": [SPOT]}, {}, True),
        ({"taints": [SPOT]}, {"tolerations": [{"key": "gpu", "operator": "Exists"}]}, True),
        ({"taints": [SPOT | {"key": "gpu"}]}, {}, False),
        # In each of these, the replacement could land on the same node.
        ({"taints": [SPOT | {"effect": "PreferNoSchedule"}]}, {}, False),
        ({"taints": [SPOT]}, {"tolerations": [{"key": SPOT["key"]}]}, False),
        ({"unschedulable": True}, {"tolerations": [{"operator": "Exists"}]}, False),
        ({"unschedulable": True}, {"nodeName": "pinned"}, False),
    ],
)
def test_signs_that_a_node_is_going(marks, pod_spec, drained):
    scene = RayScene(group(template=template(**pod_spec)))
    scene.mark_node(scene.head, **marks).mark_node(scene.workers[0], **marks)
    assert [each.key.name for each in actions(scene.plan())] == scene.workers[:drained]


def test_a_cordon_never_cuts_work_short_but_a_scale_down_then_does():
    scene = RayScene()
    victim = scene.workers[0]
    scene.mark_node(victim, unschedulable=True).settle()
    scene.now += 3600
    assert actions(scene.plan()) == []
    assert f"{scene.node_of(victim)} is cordoned" in condition(scene.plan(), "WorkersDraining")["message"]
    assert victim not in scene.edit(replicas=1).settle().workers


def test_an_order_that_ray_never_got_lapses_and_the_worker_stays():
    scene = RayScene()
    victim = scene.workers[0]
    scene.mark_node(victim, unschedulable=True).settle().mark_node(victim)
    scene.job = scene.said(True)
    assert (actions(scene.plan()), scene.plan().wake_at) == ([], NOW + 300)
    scene.now += 300
    assert scene.settle().order(victim) is None


def test_a_cordoned_worker_stays_if_ray_cannot_be_asked_and_status_says_so():
    scene = RayScene()
    scene.jobs = scene.actors = REFUSED
    decided = scene.mark_node(scene.workers[0], unschedulable=True).plan()
    assert (actions(decided), condition(decided, "WorkersDraining")["reason"]) == ([], "DrainFailed")
