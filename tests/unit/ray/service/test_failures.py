"""Bad changes: the good version serves on, status has the cause, and a deadline ends the trial."""

import pytest

from tests.support.manifests import group
from tests.unit.ray.harness import actions
from tests.unit.ray.job.scene import bad_image
from tests.unit.ray.job.test_waiting import GATED, UNSCHEDULABLE, refusal
from tests.unit.ray.service.scene import Serve, head_with, serve_config, serving, workers
from trimtab.health.trial import PROGRESS_DEADLINE, RETRY, Stopwatch
from trimtab.planning.plan import Create

IMPORT_ERROR = {"status": "DEPLOY_FAILED", "message": "No module named 'shop'"}


def with_deadline():
    return serving().annotate({PROGRESS_DEADLINE.key: "10m"})


def with_bad_head(scene, status, spec):
    host = scene.upgrade(status="DEPLOYING").pending
    host.afflict(host.head, status, **spec)
    return scene.settle()


@pytest.mark.parametrize(
    ("serve", "reason", "words"),
    [
        (IMPORT_ERROR, "DeployFailed", "application shop is DEPLOY_FAILED. No module named 'shop'"),
        ({"status": "UNHEALTHY"}, "ApplicationUnhealthy", "application shop is UNHEALTHY"),
        ({"refusal": "No such field"}, "ServeConfigRefused", "Ray refused spec.serveConfigV2: No such field"),
    ],
)
def test_rays_objection(serve, reason, words):
    scene = serving().upgrade(**serve)
    assert (scene.reason(), scene.leads_to) == (reason, {scene.active.name})
    assert scene.pending and scene.status["serviceStatus"] == "Running"
    assert words in scene.message() and words in scene.message("Ready")


@pytest.mark.parametrize(
    ("status", "spec", "reason", "is_given_up"),
    [
        (bad_image("ray"), {}, "ImagePullFailed", True),
        (UNSCHEDULABLE, {"nodeName": ""}, "Unschedulable", False),
        ({}, GATED, "Queued", False),
    ],
)
def test_a_pods_trouble_and_whether_it_counts_against_the_deadline(status, spec, reason, is_given_up):
    scene = with_bad_head(with_deadline(), status, spec)
    assert scene.reason() == reason and scene.pending.head in scene.message()
    assert (len(scene.settle(after=601).hosts), scene.reason()) == (1 if is_given_up else 2, reason)


def test_a_quota_that_refuses_the_cluster():
    scene = serving().upgrade(status="DEPLOYING")
    del scene.hosts[scene.pending.name]
    scene.backoffs = refusal(*actions(scene.plan(), Create))
    assert "Quota small has no room." in scene.plan().status["conditions"][0]["message"]


def test_slowness_alone_fails_nothing():
    scene = serving().upgrade(status="DEPLOYING").settle(after=86_400)
    assert (scene.reason(), scene.message("Ready")) == ("Deploying", "It takes requests.")


@pytest.mark.parametrize(
    ("serve", "reason", "again"),
    [
        (IMPORT_ERROR, "DeployFailed", lambda scene: scene.annotate({RETRY: "1"})),
        ({"status": "DEPLOYING"}, "ProgressDeadlineExceeded", lambda scene: scene.edit(head_with(image="b"))),
    ],
)
def test_the_deadline_frees_the_cluster_and_keeps_the_cause_until_a_retry(serve, reason, again):
    scene = with_deadline().upgrade(**serve)
    old = scene.active
    assert scene.restart_operator().settle(after=599).pending
    assert (list(scene.settle(after=2).hosts), scene.reason()) == ([old.name], reason)
    assert "no progress for 600 s" in scene.message() and serve["status"] in scene.message()
    assert (scene.restart_operator().settle(after=3600).writes, scene.reason()) == ([], reason)
    assert again(scene).settle().active is not old
    assert scene.reason() == "UpToDate"


def test_a_new_config_gets_the_whole_time():
    scene = with_deadline().upgrade(**IMPORT_ERROR).settle(after=500)
    assert scene.edit(serveConfigV2=serve_config("v2")).settle().settle(after=500).pending


def test_the_stopwatch_adds_up_only_the_time_that_it_runs():
    watch = Stopwatch().at(0, "step", True).at(10, "step", False)
    assert watch.reaches(60) is None
    assert watch.at(100, "step", True).at(120, "step", True).reaches(60) == 150
    assert watch.at(100, "next", True).reaches(60) == 160


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("applications:\n- name: a\n import_path: b", "line 3"),
        ("", "missing required field `applications`"),
        ("applications: [{name: 1}]", "applications[0].name"),
    ],
)
def test_an_unreadable_config_is_not_sent_and_begins_no_upgrade(text, words):
    scene = serving().edit(serveConfigV2=text).upgrade()
    assert (scene.reason(), scene.writes, scene.active.serve.versions) == ("InvalidServeConfig", [], ["v1"])
    assert words in scene.message("Ready")


def test_after_a_refusal_a_head_that_forgot_gets_the_last_good_config():
    scene = serving()
    serve = scene.active.serve
    serve.refusal = "No such field"
    assert scene.edit(serveConfigV2=serve_config("v2")).settle().reason() == "ServeConfigRefused"
    serve.config = None
    sent = [ask.body for ask in scene.settle(after=1).results if hasattr(ask, "body")]
    assert any(b"shop:v1" in body for body in sent)


def test_an_unschedulable_worker_hides_no_failed_application():
    scene = with_deadline().edit(workers()).settle().upgrade(status="DEPLOY_FAILED")
    scene.pending.afflict(scene.pending.workers[0], UNSCHEDULABLE, nodeName="")
    assert (scene.settle().reason(), len(scene.settle(after=601).hosts)) == ("DeployFailed", 1)


def test_under_an_invalid_spec_a_restarted_head_gets_its_config_again():
    scene = serving().annotate({"trimtab/progress-deadline": "soon"}).settle()
    scene.active.serve.config = None
    assert (scene.settle(after=60).reason(), scene.active.serve.versions) == (
        "ValidationFailed",
        ["v1", "v1"],
    )


def test_a_trial_with_fewer_groups_ends_when_they_come_back():
    scene = serving(cluster=workers(group("extra")))
    first, scene.next_serve = scene.active, Serve(status="DEPLOYING")
    assert scene.edit(workers()).settle(after=5).pending
    assert list(scene.edit(workers(group("extra"))).settle().hosts) == [first.name]
