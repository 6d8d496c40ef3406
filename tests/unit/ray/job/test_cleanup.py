"""What is deleted after the end, and when."""

import pytest

from tests.support.manifests import group, ray_cluster, ray_job
from tests.unit.ray.harness import NOW
from tests.unit.ray.job.harness import JobHarness, after, either, job_harness, rules
from trimtab.ray.settings import Settings

SHUTDOWN = {"shutdownAfterJobFinishes": True}
CLUSTER = ray_cluster(groups=[group(replicas=1)])


def gone(harness):
    if harness.job is None or harness.cluster is None:
        return "cluster" if harness.job else "self"
    return "workers" if harness.cluster.cluster["spec"]["workerGroupSpecs"][0].get("suspend") else "nothing"


@pytest.mark.parametrize(
    ("spec", "end", "expected"),
    [
        ({}, "SUCCEEDED", "nothing"),
        (SHUTDOWN, "STOPPED", "cluster"),
        (SHUTDOWN, "lost", "cluster"),
        (either("DeleteWorkers", "DeleteSelf"), "SUCCEEDED", "workers"),
        (either("DeleteWorkers", "DeleteSelf"), "FAILED", "self"),
        (either("DeleteNone", "DeleteCluster"), "SUCCEEDED", "nothing"),
        (either("DeleteNone", "DeleteCluster"), "lost", "cluster"),
        (rules(("DeleteCluster", after("SUCCEEDED"))), "FAILED", "nothing"),
        (rules(("DeleteCluster", after("FAILED"))), "FAILED", "cluster"),
        (rules(("DeleteCluster", after("FAILED"))), "lost", "nothing"),
        (rules(("DeleteCluster", after("Failed"))), "lost", "cluster"),
        (rules(("DeleteSelf", after("Failed")), ("DeleteWorkers", after("FAILED"))), "FAILED", "self"),
    ],
)
def test_each_rule(spec, end, expected):
    harness = job_harness(cluster=CLUSTER, **spec).run()
    assert gone(harness) == "nothing"
    assert gone(harness.lose_head().settle() if end == "lost" else harness.end(end)) == expected


def test_rules_act_in_turn_and_each_on_time():
    steps = {"DeleteWorkers": 10, "DeleteCluster": 20, "DeleteSelf": 30}
    spec = rules(*((policy, after("SUCCEEDED", ttl)) for policy, ttl in steps.items()))
    harness, seen = job_harness(cluster=CLUSTER, **spec).run().end("SUCCEEDED"), []
    for _ in steps:
        seen += [harness.plan().wake_at - NOW, gone(harness.settle(after=9)), gone(harness.settle(after=1))]
    assert seen == [10, "nothing", "workers", 20, "workers", "cluster", 30, "cluster", "self"]


@pytest.mark.parametrize(("deletes_job", "expected"), [(False, "cluster"), (True, "self")])
def test_a_shutdown_waits_for_its_ttl(deletes_job, expected):
    manifest = ray_job(cluster=CLUSTER, ttlSecondsAfterFinished=60, **SHUTDOWN)
    harness = JobHarness(manifest, Settings(shutdown_deletes_job=deletes_job)).run().end("SUCCEEDED")
    assert [gone(harness.settle(after=59)), gone(harness.settle(after=1))] == ["nothing", expected]


def test_a_selected_cluster_is_never_touched():
    harness = JobHarness(ray_job(on="demo", **SHUTDOWN), selected=CLUSTER).run().end("SUCCEEDED")
    assert (harness.phase, gone(harness)) == ("Complete", "nothing")
