"""When a worker is drained, and when it goes."""

import json
import shlex
from dataclasses import replace

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, deleted, node
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import CountRepair, Delete, Patch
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
SPOT = {"key": "cloud.google.com/impending-node-termination", "effect": "NoSchedule"}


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
        (REFUSED, REFUSED, Delete),
        (False, None, None),
    ],
)
def test_a_worker_is_drained_only_if_something_runs_in_the_cluster(jobs, actors, action):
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


@pytest.mark.parametrize(
    "end", ["let go", "restarted", "deadline", "job failed", "no node list", "not submitted"]
)
def test_a_drain_ends(end):
    harness, victim = draining()
    harness.now += 5
    harness.let_go()
    assert deleted(harness.plan()) == []
    match end:
        case "let go":
            harness.let_go(victim)
        case "restarted":
            harness.pods[victim]["status"]["containerStatuses"][0]["restartCount"] = 1
        case "deadline":
            harness.now = NOW + 300
        case "job failed":
            harness.job = JOB_FAILED
        case "no node list":
            harness.node_list = REFUSED_AGAIN
        case "not submitted":
            harness.job, harness.submission = NO_SUCH_JOB, REFUSED_AGAIN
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


def test_a_drain_that_cannot_be_recorded_blocks_no_removal():
    harness = DrainHarness().edit(replicas=1)
    harness.backoffs["drain"] = Backoff(Cause("WriteRefused", ""), 1, NOW, NOW + 1, event="Failed")
    assert deleted(harness.plan()) == harness.workers[1:]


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


def test_the_hosts_of_a_replica_go_together_when_the_last_is_done():
    harness = DrainHarness(group(replicas=1, numOfHosts=2, template=template(restartPolicy="Never")))
    first, second = harness.workers
    harness.mark_node(first, unschedulable=True).settle()
    assert harness.record(first) == harness.record(second) is not None
    harness.edit_pod(first, {"status": {"phase": "Succeeded"}})
    assert actions(harness.plan()) == []
    harness.let_go(first, second)
    decided = harness.plan()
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
    harness = DrainHarness(group(template=template(**pod_spec)))
    harness.mark_node(harness.head, **marks).mark_node(harness.workers[0], **marks)
    assert [each.key.name for each in actions(harness.plan())] == harness.workers[:drained]


def test_a_cordon_never_cuts_work_short_but_a_scale_down_then_does():
    harness = DrainHarness()
    victim = harness.workers[0]
    harness.mark_node(victim, unschedulable=True).settle()
    harness.now += 3600
    assert actions(harness.plan()) == []
    assert f"{harness.node_of(victim)} is cordoned" in condition(harness.plan(), "WorkersDraining")["message"]
    assert victim not in harness.edit(replicas=1).settle().workers


def test_a_drain_that_ray_never_got_lapses_and_the_worker_stays():
    harness = DrainHarness()
    victim = harness.workers[0]
    harness.mark_node(victim, unschedulable=True).settle().mark_node(victim)
    harness.job = JOB_FAILED
    assert (actions(harness.plan()), harness.plan().wake_at) == ([], NOW + 300)
    harness.now += 300
    assert harness.settle().record(victim) is None


def test_a_cordoned_worker_stays_if_ray_cannot_be_asked_and_status_says_so():
    harness = DrainHarness()
    harness.jobs = harness.actors = REFUSED
    decided = harness.mark_node(harness.workers[0], unschedulable=True).plan()
    assert (actions(decided), condition(decided, "WorkersDraining")["reason"]) == ([], "DrainFailed")


def test_a_drain_that_is_on_record_reaches_ray_before_any_write_that_could_fail():
    harness, _ = draining()
    harness.job = NO_SUCH_JOB
    harness.cluster["spec"]["workerGroupSpecs"].append(group("more"))
    first, *later = filter(None, harness.plan().stages)
    assert [type(each) for each in first] == [HttpSend]
    assert later
