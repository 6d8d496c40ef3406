"""The Job that cleans Redis, and the finalizer that waits for it but always ends."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, deleted, env, merged
from trimtab.model.meta import timestamp
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import Patch, retry_key_for
from trimtab.ray.cluster.fault_tolerance.redis_cleanup import FINALIZER, JOB, TIMEOUT
from trimtab.ray.settings import Settings

REDIS = {"redisAddress": "redis:6379", "redisPassword": {"value": "secret"}}
NAME = "demo-redis-cleanup"


def being_deleted(*finalizers, **manifest):
    harness = ClusterHarness(ray_cluster(gcsFaultToleranceOptions=REDIS, **manifest)).settle()
    harness.cluster["metadata"] |= {
        "deletionTimestamp": timestamp(NOW),
        "finalizers": [FINALIZER, *finalizers],
    }
    return harness


def release(harness):
    """Why the finalizer goes in the plan's first stage, or None if it stays."""
    patches = (each for each in harness.plan().stages[0] if isinstance(each, Patch))
    return next((each.why for each in patches if "finalizers" in each.changes["metadata"]), None)


def refuse(harness, message):
    cause = Cause("WriteRefused", f"Cannot create Job: {message}.", detail=message)
    harness.backoffs[retry_key_for(JOB, NAME)] = Backoff(
        cause, 1, NOW, NOW + 5, "1", "FailedToCreateRedisCleanupJob"
    )


@pytest.mark.parametrize(
    ("options", "settings", "wanted"),
    [
        (REDIS, Settings(), True),
        (REDIS, Settings().switched_by({"ENABLE_GCS_FT_REDIS_CLEANUP": "false"}), False),
        ({"backend": "rocksdb"}, Settings(), False),
        (None, Settings(), False),
    ],
)
def test_the_finalizer_comes_before_all_else_and_only_for_redis(options, settings, wanted):
    harness = ClusterHarness(ray_cluster(gcsFaultToleranceOptions=options), settings)
    harness.cluster["metadata"]["finalizers"] = ["theirs"]
    added = [each.changes["metadata"]["finalizers"] for each in harness.plan().stages[0]]
    assert added == [["theirs", FINALIZER]] * wanted


@pytest.mark.parametrize(("end", "words"), [("Complete", "is clean"), ("Failed", "cluster-uid may be left")])
def test_the_pods_go_then_the_job_runs_then_the_finalizer_goes(end, words):
    harness = being_deleted("theirs")
    assert sorted(deleted(harness.plan())) == sorted(harness.pods)
    for name in list(harness.pods):
        harness.terminate(name)
    assert actions(harness.plan()) == []
    assert harness.head in condition(harness.plan())["message"]

    del harness.pods[harness.head]
    assert (list(harness.settle().children[JOB]), release(harness)) == ([NAME], None)
    harness.children[JOB][NAME]["status"] = {"conditions": [{"type": end, "status": "True"}]}
    assert words in release(harness)
    assert harness.settle().cluster["metadata"]["finalizers"] == ["theirs"]


def test_the_job_is_the_users_ray_container_and_needs_nothing_else_of_ours():
    own = template(container={"startupProbe": {}, "ports": [{"containerPort": 1}]}, serviceAccountName="mine")
    own["spec"]["containers"].append({"name": "sidecar"})
    harness = being_deleted(name="x" * 53, head={"template": own}, enableInTreeAutoscaling=True)
    ((name, job),) = harness.settle().children[JOB].items()
    pod = job["spec"]["template"]
    (ray,) = pod["spec"]["containers"]
    assert (len(name), job["spec"]["backoffLimit"], pod["spec"]["restartPolicy"]) == (63, 0, "Never")
    wanted = {"ray.io/cluster": "x" * 53, "ray.io/node-type": "redis-cleanup", "ray.io/group": "headgroup"}
    assert wanted.items() <= pod["metadata"]["labels"].items()
    assert ray.keys() == {"name", "image", "command", "args", "env", "resources"}
    assert (env(ray)["REDIS_PASSWORD"], env(ray)["RAY_external_storage_namespace"]) == (
        "secret",
        "cluster-uid",
    )
    assert "RAY_AUTH_TOKEN" not in env(ray)
    assert env(ray)["TRIMTAB_LOST_HEADS"] == ""
    assert pod["spec"]["serviceAccountName"] == "mine"


def test_a_lost_head_is_not_awaited_but_shut_out():
    harness = being_deleted()
    uid = harness.pods[harness.head]["metadata"]["uid"]
    harness.terminate(harness.head)
    harness.silence(harness.head, 1)
    (job,) = created(harness.plan(), "Job")
    assert env(job["spec"]["template"]["spec"]["containers"][0])["TRIMTAB_LOST_HEADS"] == uid


def test_under_foreground_deletion_the_job_comes_after_the_garbage_collector():
    harness = being_deleted("foregroundDeletion").settle()
    assert (JOB in harness.children, release(harness)) == (False, None)
    harness.cluster["metadata"]["finalizers"] = [FINALIZER]
    assert created(harness.plan(), "Job")


@pytest.mark.parametrize("collected", [False, True])
def test_orphaned_pods_keep_running_and_keep_their_state(collected):
    harness = being_deleted(*["orphan"] * (not collected))
    for name in list(harness.pods) * collected:
        harness.edit_pod(name, {"metadata": {"ownerReferences": None}})
    assert "orphaned" in release(harness)
    assert len(actions(harness.plan())) == 1


@pytest.mark.parametrize(
    ("annotation", "seconds"), [(None, 300), ("20", 20), ("2m", 120), ("0", 300), ("x", 300)]
)
@pytest.mark.parametrize("obstacle", ["a head that stays", "a refused Job", "a Job that never ends"])
def test_the_timeout_ends_any_wait(annotation, seconds, obstacle):
    harness = being_deleted()
    harness.cluster = merged(harness.cluster, {"metadata": {"annotations": {TIMEOUT.key: annotation}}})
    if obstacle == "a head that stays":
        harness.terminate(harness.head)
    elif obstacle == "a refused Job":
        harness.pods.clear()
        refuse(harness, "policy says no")
        assert "policy says no" in condition(harness.plan())["message"]
    if not harness.backoffs:
        harness.settle()
    assert (release(harness), harness.plan().wake_at) == (None, NOW + seconds)
    harness.now = NOW + seconds
    assert "time" in release(harness)


def test_a_terminating_namespace_ends_it_at_once():
    harness = being_deleted()
    harness.pods.clear()
    refuse(harness, "unable to create new content in namespace team because it is being terminated")
    assert "namespace" in release(harness)


@pytest.mark.parametrize(
    ("edit", "cleans"),
    [
        ({"headGroupSpec": {"template": {"spec": {"containers": 7}}}}, False),
        ({"gcsFaultToleranceOptions": None}, False),
        ({"gcsFaultToleranceOptions": {"backend": "rocksdb"}}, False),
        ({"headGroupSpec": {"rayStartParams": {"labels": "refused"}}}, True),
    ],
)
def test_a_bad_spec_with_no_valid_one_on_record_is_cleaned_up_if_it_can_be(edit, cleans):
    harness = being_deleted()
    del harness.cluster["status"]["lastValidSpec"]
    harness.pods.clear()
    harness.cluster = merged(harness.cluster, {"spec": edit})
    assert (bool(created(harness.plan(), "Job")), release(harness) is None) == (cleans, cleans)
