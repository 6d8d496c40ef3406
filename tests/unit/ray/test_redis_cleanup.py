"""The Job that cleans Redis, and the finalizer that waits for it but always ends."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.scene import NOW, Scene, actions, condition, created, deleted, env, merged
from trimtab.model.meta import timestamp
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import Patch, retry_key_for
from trimtab.ray.cluster.fault_tolerance.redis_cleanup import FINALIZER, JOB, TIMEOUT_ANNOTATION
from trimtab.ray.settings import Settings

REDIS = {"redisAddress": "redis:6379", "redisPassword": {"value": "secret"}}
NAME = "demo-redis-cleanup"


def being_deleted(*finalizers, **manifest):
    scene = Scene(ray_cluster(gcsFaultToleranceOptions=REDIS, **manifest)).settle()
    scene.cluster["metadata"] |= {"deletionTimestamp": timestamp(NOW), "finalizers": [FINALIZER, *finalizers]}
    return scene


def release(scene):
    """Why the finalizer goes in the plan's first stage, or None if it stays."""
    patches = (each for each in scene.plan().stages[0] if isinstance(each, Patch))
    return next((each.why for each in patches if "finalizers" in each.changes["metadata"]), None)


def refuse(scene, message):
    cause = Cause("WriteRefused", f"Cannot create Job: {message}.")
    scene.backoffs[retry_key_for(JOB, NAME)] = Backoff(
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
    scene = Scene(ray_cluster(gcsFaultToleranceOptions=options), settings)
    scene.cluster["metadata"]["finalizers"] = ["theirs"]
    added = [each.changes["metadata"]["finalizers"] for each in scene.plan().stages[0]]
    assert added == [["theirs", FINALIZER]] * wanted


@pytest.mark.parametrize(("end", "words"), [("Complete", "is clean"), ("Failed", "cluster-uid may be left")])
def test_the_pods_go_then_the_job_runs_then_the_finalizer_goes(end, words):
    scene = being_deleted("theirs")
    assert sorted(deleted(scene.plan())) == sorted(scene.pods)
    for name in list(scene.pods):
        scene.terminate(name)
    assert actions(scene.plan()) == []
    assert scene.head in condition(scene.plan())["message"]

    del scene.pods[scene.head]
    assert (list(scene.settle().children[JOB]), release(scene)) == ([NAME], None)
    scene.children[JOB][NAME]["status"] = {"conditions": [{"type": end, "status": "True"}]}
    assert words in release(scene)
    assert scene.settle().cluster["metadata"]["finalizers"] == ["theirs"]


def test_the_job_is_the_users_ray_container_and_needs_nothing_else_of_ours():
    own = template(container={"startupProbe": {}, "ports": [{"containerPort": 1}]}, serviceAccountName="mine")
    own["spec"]["containers"].append({"name": "sidecar"})
    scene = being_deleted(name="x" * 53, head={"template": own}, enableInTreeAutoscaling=True)
    ((name, job),) = scene.settle().children[JOB].items()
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
    scene = being_deleted()
    uid = scene.pods[scene.head]["metadata"]["uid"]
    scene.terminate(scene.head)
    scene.silence(scene.head, 1)
    (job,) = created(scene.plan(), "Job")
    assert env(job["spec"]["template"]["spec"]["containers"][0])["TRIMTAB_LOST_HEADS"] == uid


def test_under_foreground_deletion_the_job_comes_after_the_garbage_collector():
    scene = being_deleted("foregroundDeletion").settle()
    assert (JOB in scene.children, release(scene)) == (False, None)
    scene.cluster["metadata"]["finalizers"] = [FINALIZER]
    assert created(scene.plan(), "Job")


@pytest.mark.parametrize("collected", [False, True])
def test_orphaned_pods_keep_running_and_keep_their_state(collected):
    scene = being_deleted(*["orphan"] * (not collected))
    for name in list(scene.pods) * collected:
        scene.edit_pod(name, {"metadata": {"ownerReferences": None}})
    assert "orphaned" in release(scene)
    assert len(actions(scene.plan())) == 1


@pytest.mark.parametrize(
    ("annotation", "seconds"), [(None, 300), ("20", 20), ("2m", 120), ("0", 300), ("x", 300)]
)
@pytest.mark.parametrize("obstacle", ["a head that stays", "a refused Job", "a Job that never ends"])
def test_the_timeout_ends_any_wait(annotation, seconds, obstacle):
    scene = being_deleted()
    scene.cluster = merged(scene.cluster, {"metadata": {"annotations": {TIMEOUT_ANNOTATION: annotation}}})
    if obstacle == "a head that stays":
        scene.terminate(scene.head)
    elif obstacle == "a refused Job":
        scene.pods.clear()
        refuse(scene, "policy says no")
        assert "policy says no" in condition(scene.plan())["message"]
    if not scene.backoffs:
        scene.settle()
    assert (release(scene), scene.plan().wake_at) == (None, NOW + seconds)
    scene.now = NOW + seconds
    assert "time" in release(scene)


def test_a_terminating_namespace_ends_it_at_once():
    scene = being_deleted()
    scene.pods.clear()
    refuse(scene, "unable to create new content in namespace team because it is being terminated")
    assert "namespace" in release(scene)


@pytest.mark.parametrize(
    ("edit", "cleans"),
    [
        ({"headGroupSpec": {"template": {"spec": {"containers": 7}}}}, False),
        ({"gcsFaultToleranceOptions": None}, False),
        ({"gcsFaultToleranceOptions": {"backend": "rocksdb"}}, False),
        ({"headGroupSpec": {"rayStartParams": {"labels": "refused"}}}, True),
    ],
)
def test_a_spec_that_went_bad_is_cleaned_up_if_it_can_be(edit, cleans):
    scene = being_deleted()
    scene.pods.clear()
    scene.cluster = merged(scene.cluster, {"spec": edit})
    assert (bool(created(scene.plan(), "Job")), release(scene) is None) == (cleans, cleans)
