"""When a worker is drained, and when it goes."""

import json
import shlex
from dataclasses import replace

import pytest

from tests.support.manifests import group, ray_cluster
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, deleted, node
from trimtab.model.meta import timestamp
from trimtab.planning.plan import Delete, Patch
from trimtab.planning.requests import HttpSend, Outcome, Result, SecretKey
from trimtab.ray.dashboard import jobs as jobs_api
from trimtab.ray.dashboard import nodes

REFUSED = Result(Outcome.CONNECTION_REFUSED, NOW, error="refused", failing_since=NOW)
REFUSED_AGAIN = replace(REFUSED, at=NOW + 3)
NO_SUCH_JOB = Result(Outcome.FAILED, NOW, error="HTTP 404", failing_since=NOW, http_status=404)
JOB_RUNS, JOB_FAILED = (
    Result(Outcome.ANSWERED, NOW, jobs_api.report(b'{"status": "%s"}' % each))
    for each in (b"RUNNING", b"FAILED")
)


class DrainHarness(ClusterHarness):
    """With a dashboard that answers every request as its attributes say. None is no result yet."""

    def __init__(self, *groups, **spec):
        self.jobs = self.actors = self.job = self.submission = self.node_list = None
        super().__init__(ray_cluster(groups=list(groups) or None, **spec))
        self.settle()
        self.jobs, self.actors, self.job = self.said(True), self.said(False), JOB_RUNS

    def said(self, value):
        return Result(Outcome.ANSWERED, self.now, value)

    def plan(self):
        self.results = {}
        for _ in range(3):
            decided = super().plan()
            requests = [*decided.requests, *calls(decided)]
            self.results |= {
                request: self._result(request) for request in requests if hasattr(request, "path")
            }
        return super().plan()

    def _result(self, request):
        return {
            nodes.A_RUNNING_JOB_PATH: self.jobs,
            nodes.A_LIVE_ACTOR_PATH: self.actors,
            nodes.NODES_PATH: self.node_list,
            jobs_api.JOBS_PATH: self.submission,
        }.get(request.path, self.job)

    def edit(self, **fields):
        self.cluster["spec"]["workerGroupSpecs"][0] |= fields
        return self

    def mark_node(self, pod, **spec):
        self.nodes[self.node_of(pod)] = node(self.node_of(pod), **spec)
        return self

    def let_go(self, *names):
        stay = (pod for name, pod in self.pods.items() if name not in names)
        self.node_list = self.said({pod["status"]["podIP"] for pod in stay})

    def record(self, name):
        return json.loads(self.pods[name]["metadata"]["annotations"].get("trimtab/drain", "null"))


def calls(decided):
    return actions(decided, HttpSend)


def draining():
    harness = DrainHarness().edit(replicas=1).settle()
    return harness, harness.workers[1]


@pytest.mark.parametrize(
    ("jobs", "actors", "action"),
    [
        (True, False, Patch),
        (False, True, Patch),
        (True, None, Patch),
        (True, REFUSED, Patch),
        (False, False, Delete),
        (REFUSED, REFUSED, Patch),
        (False, REFUSED, Patch),
        (False, None, None),
    ],
)
def test_a_worker_is_drained_unless_the_cluster_is_known_to_be_idle(jobs, actors, action):
    harness = DrainHarness().edit(replicas=1)
    harness.jobs, harness.actors = (
        harness.said(each) if isinstance(each, bool) else each for each in (jobs, actors)
    )
    decided = harness.plan()
    assert [type(each) for each in actions(decided)] == ([action] if action else [])
    assert calls(decided) == []  # Not before the drain is on record.


def test_ray_is_told_once_for_all_the_workers_that_go_together():
    harness = (
        DrainHarness(group(replicas=3), annotations={"trimtab/drain-timeout": "2m"}).edit(replicas=1).settle()
    )
    harness.job = NO_SUCH_JOB
    decided = harness.plan()
    (call,) = calls(decided)
    job = json.loads(call.body)
    assert shlex.split(job["entrypoint"])[3:] == [f"{(NOW + 120) * 1000:.0f}", *sorted(harness.workers[1:])]
    assert job["submission_id"] == harness.record(harness.workers[1])["job"]
    assert (call.pod.key.name, call.token) == (harness.head, SecretKey("demo", "auth_token"))
    assert (actions(decided), decided.wake_at) == ([call], NOW + 120)
    assert condition(decided)["status"] == condition(decided, "WorkersDraining")["status"] == "True"

    harness.job = JOB_RUNS
    assert calls(harness.plan()) == []


@pytest.mark.parametrize("end", ["let go", "restarted", "deadline"])
def test_a_drain_ends(end):
    harness, victim = draining()
    harness.now += 5
    harness.let_go()
    assert deleted(harness.plan()) == []
    match end:
        case "let go":
            harness.let_go(victim)
        case "restarted":
            state = {"running": {"startedAt": timestamp(harness.now)}}
            harness.pods[victim]["status"]["containerStatuses"][0] |= {"restartCount": 1, "state": state}
        case "deadline":
            harness.now = NOW + 300
    assert deleted(harness.plan()) == [victim]


def test_neither_a_blip_nor_an_old_node_list_ends_a_drain():
    harness, _ = draining()
    harness.node_list = REFUSED
    harness.now += 10
    assert deleted(harness.plan()) == []
    harness.node_list = Result(Outcome.ANSWERED, NOW - 1, frozenset())
    assert deleted(harness.plan()) == []


@pytest.mark.parametrize("case", ["listed", "no timeout", "group suspended", "suspended", "not started"])
def test_these_go_at_once_from_a_busy_cluster(case):
    harness = DrainHarness(group(replicas=1))
    match case:
        case "listed":
            harness.edit(scaleStrategy={"workersToDelete": harness.workers})
        case "no timeout":
            harness.edit(replicas=0).cluster["metadata"]["annotations"]["trimtab/drain-timeout"] = "0"
        case "group suspended":
            harness.edit(suspend=True)
        case "suspended":
            harness.cluster["spec"]["suspend"] = True
        case "not started":
            harness.edit(replicas=0).edit_pod(harness.workers[0], {"status": {"containerStatuses": []}})
    assert harness.workers[0] in deleted(harness.plan())


def test_a_removed_group_is_drained():
    harness = DrainHarness()
    harness.cluster["spec"]["workerGroupSpecs"] = []
    assert [harness.record(name)["firm"] for name in harness.settle().workers] == [True, True]
    harness.let_go(harness.workers[0])
    assert deleted(harness.plan()) == harness.workers[:1]


def test_a_drain_is_seen_through_though_the_group_grows_again():
    harness, victim = draining()
    assert actions(harness.edit(replicas=2).plan()) == []
    harness.let_go(victim)
    assert (deleted(harness.plan()), len(created(harness.plan()))) == ([victim], 1)


@pytest.mark.parametrize("garbage", ["", "{", '{"job": "../../api/serve"}', "[]"])
def test_a_record_that_does_not_parse_counts_for_nothing(garbage):
    harness = DrainHarness()
    harness.edit_pod(harness.workers[0], {"metadata": {"annotations": {"trimtab/drain": garbage}}})
    assert (actions(harness.plan()), harness.plan().requests) == ([], [])


def test_a_drain_that_is_on_record_reaches_ray_before_any_write_that_could_fail():
    harness, _ = draining()
    harness.job = NO_SUCH_JOB
    harness.cluster["spec"]["workerGroupSpecs"].append(group("more"))
    first, *later = filter(None, harness.plan().stages)
    assert [type(each) for each in first] == [HttpSend]
    assert later


@pytest.mark.parametrize("restarts", [0, 1])
@pytest.mark.parametrize(("corrected", "seconds"), [({"trimtab/drain-timeout": "2m"}, 120), ({}, 300)])
def test_a_drain_that_began_with_a_mistaken_timeout_gets_the_corrected_one(corrected, seconds, restarts):
    harness = DrainHarness(annotations={"trimtab/drain-timeout": "2min"}).edit(replicas=1).settle()
    victim = harness.workers[1]
    first = harness.record(victim)
    assert first["deadline"] == NOW + 720 * 3600
    harness.now += 1000
    harness.pods[victim]["status"]["containerStatuses"][0]["restartCount"] = restarts
    harness.settle().now += 1000

    harness.cluster["metadata"]["annotations"] = corrected
    second = harness.settle().record(victim)
    assert (second["deadline"], second["firm"]) == (harness.now + seconds, True)
    assert second["job"] != first["job"]  # So Ray hears of the new deadline.
    harness.now += seconds
    assert deleted(harness.plan()) == [victim]
