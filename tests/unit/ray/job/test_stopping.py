"""A job that has failed or is deleted does not run on, and the finalizer always ends."""

import pytest

from tests.support.manifests import ray_cluster, ray_job
from tests.unit.ray.harness import NOW
from tests.unit.ray.job.scene import JobScene, job_scene
from trimtab.planning.requests import HttpSend


def on_a_shared_cluster(**spec):
    return JobScene(ray_job(on="demo", jobId="a/b", **spec), selected=ray_cluster(groups=[]))


def stops(scene):
    return [each.path for each in scene.ray.received if each.path.endswith("/stop")]


def is_released(scene):
    return not scene.job["metadata"]["finalizers"]


def test_a_job_past_its_deadline_is_stopped_and_then_left_alone():
    scene = on_a_shared_cluster(activeDeadlineSeconds=10).run().settle(after=10)
    assert (scene.phase, scene.plan().requests, scene.plan().actions) == ("Failed", [], [])
    assert stops(scene) == ["/api/jobs/a%2Fb/stop"]


def test_a_namesake_in_another_session_is_not_stopped():
    scene = on_a_shared_cluster().run().delete()
    scene.ray.session = "another"
    assert (is_released(scene.settle().settle(after=60)), stops(scene)) == (True, [])


def test_deletion_stops_the_job():
    scene = on_a_shared_cluster().run().delete().settle()
    assert (is_released(scene), len(stops(scene))) == (True, 1)


@pytest.mark.parametrize(
    "begin",
    [
        lambda: job_scene().run().end("SUCCEEDED"),
        lambda: job_scene().run().lose_head(),
        lambda: job_scene(suspend=True, shutdownAfterJobFinishes=True).settle(),
        lambda: job_scene().run().edit(backoffLimit="many"),
    ],
    ids=["finished", "head lost", "suspended", "unreadable spec"],
)
def test_with_nothing_to_stop_deletion_does_not_wait(begin):
    scene = begin().delete().settle()
    assert (is_released(scene), stops(scene)) == (True, [])


@pytest.mark.parametrize(("begin", "patience"), [(job_scene, 0), (on_a_shared_cluster, 30)])
def test_a_silent_ray_holds_deletion_up_only_so_long(begin, patience):
    scene = begin().run().delete()
    scene.ray.silent_since = NOW
    if patience:
        assert (is_released(scene.settle(after=patience - 1)), scene.ready["reason"]) == (False, "Deleting")
    assert is_released(scene.settle(after=1))


def test_a_submission_on_its_way_cannot_outlive_the_deletion():
    scene = on_a_shared_cluster().settle().delete().settle()
    assert (scene.submitter, is_released(scene)) == (None, False)
    assert is_released(scene.settle(after=10))


def test_a_failed_jobs_submitter_may_not_submit_late():
    scene = job_scene(activeDeadlineSeconds=10).settle()
    assert scene.submitter is not None
    assert (scene.settle(after=10).phase, scene.submitter) == ("Failed", None)


def about_to_be_submitted():
    """An HTTPMode job whose next plan holds the submission."""
    scene = job_scene(submissionMode="HTTPMode", shutdownAfterJobFinishes=True, activeDeadlineSeconds=10)
    scene.ray.refusal = "Not yet."
    scene.settle().ray.refusal = ""
    scene.ray.received.clear()
    return scene


def submissions(ray):
    return [each for each in ray.received if each.path == "/api/jobs/"]


def test_the_submission_is_a_staged_action_and_no_write_comes_before_it():
    scene = about_to_be_submitted()
    scene.children.clear()  # So that there is a Service to create.
    decided = scene.plan()
    assert (decided.actions[:1], len(decided.actions)) == (submissions(scene.ray), 2)
    assert not any(isinstance(each, HttpSend) for each in decided.requests)


@pytest.mark.parametrize(
    ("end", "seconds", "phase"),
    [
        (lambda scene: scene.edit(suspend=True), 0, "Suspended"),
        (lambda scene: scene, 10, "Failed"),
        (lambda scene: scene.delete(), 0, "Running"),
    ],
    ids=["suspended", "past its deadline", "deleted"],
)
def test_the_plan_that_ends_an_attempt_does_not_submit_it(end, seconds, phase):
    scene = about_to_be_submitted()
    ray = scene.ray
    assert (end(scene).settle(after=seconds).phase, submissions(ray), ray.job) == (phase, [], None)
