"""Bad changes: the good version serves on, status has the cause, and a deadline ends the trial."""

import pytest

from tests.support.manifests import group
from tests.unit.ray.harness import actions
from tests.unit.ray.job.harness import bad_image
from tests.unit.ray.job.test_diagnosis import GATED, UNSCHEDULABLE, refusal
from tests.unit.ray.service.harness import Serve, head_with, serve_config, serving, starting, workers
from trimtab.health.trial import PROGRESS_DEADLINE, RETRY, Stopwatch
from trimtab.planning.plan import Create

IMPORT_ERROR = {"status": "DEPLOY_FAILED", "message": "No module named 'shop'"}


def with_deadline():
    return serving().annotate({PROGRESS_DEADLINE.key: "10m"})


def with_bad_head(harness, status, spec):
    cluster = harness.upgrade(status="DEPLOYING").pending
    cluster.set_pod_status(cluster.head, status, **spec)
    return harness.settle()


@pytest.mark.parametrize(
    ("serve", "reason", "words"),
    [
        (IMPORT_ERROR, "DeployFailed", "application shop is DEPLOY_FAILED. No module named 'shop'"),
        ({"status": "UNHEALTHY"}, "ApplicationUnhealthy", "application shop is UNHEALTHY"),
        ({"refusal": "No such field"}, "ServeConfigRefused", "Ray refused spec.serveConfigV2: No such field"),
    ],
)
def test_rays_objection(serve, reason, words):
    harness = serving().upgrade(**serve)
    assert (harness.reason(), harness.leads_to) == (reason, {harness.active.name})
    assert harness.pending and harness.status["serviceStatus"] == "Running"
    assert words in harness.message() and words in harness.message("Ready")


@pytest.mark.parametrize(
    ("status", "spec", "reason", "is_given_up"),
    [
        (bad_image("ray"), {}, "ImagePullFailed", True),
        (UNSCHEDULABLE, {"nodeName": ""}, "Unschedulable", False),
        ({}, GATED, "Queued", False),
    ],
)
def test_a_pods_fault_and_whether_it_counts_against_the_deadline(status, spec, reason, is_given_up):
    harness = with_bad_head(with_deadline(), status, spec)
    assert harness.reason() == reason and harness.pending.head in harness.message()
    assert (len(harness.settle(after=601).clusters), harness.reason()) == (1 if is_given_up else 2, reason)


def test_a_quota_that_refuses_the_cluster():
    harness = serving().upgrade(status="DEPLOYING")
    del harness.clusters[harness.pending.name]
    harness.backoffs = refusal(*actions(harness.plan(), Create))
    assert "Quota small has no room." in harness.plan().status["conditions"][0]["message"]


def test_slowness_alone_fails_nothing():
    harness = serving().upgrade(status="DEPLOYING").settle(after=86_400)
    assert (harness.reason(), harness.message("Ready")) == ("Deploying", "It takes requests.")


@pytest.mark.parametrize(
    ("serve", "reason", "again"),
    [
        (IMPORT_ERROR, "DeployFailed", lambda harness: harness.annotate({RETRY: "1"})),
        (
            {"status": "DEPLOYING"},
            "ProgressDeadlineExceeded",
            lambda harness: harness.edit(head_with(image="b")),
        ),
    ],
)
def test_the_deadline_frees_the_cluster_and_keeps_the_cause_until_a_retry(serve, reason, again):
    harness = with_deadline().upgrade(**serve)
    old = harness.active
    assert harness.restart_operator().settle(after=599).pending
    assert (list(harness.settle(after=2).clusters), harness.reason()) == ([old.name], reason)
    assert "no progress for 600 s" in harness.message() and serve["status"] in harness.message()
    assert (harness.restart_operator().settle(after=3600).writes, harness.reason()) == ([], reason)
    assert again(harness).settle().active is not old
    assert harness.reason() == "UpToDate"


def test_a_new_config_gets_the_whole_time():
    harness = with_deadline().upgrade(**IMPORT_ERROR).settle(after=500)
    assert harness.edit(serveConfigV2=serve_config("v2")).settle().settle(after=500).pending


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
    harness = serving().edit(serveConfigV2=text).upgrade()
    assert (harness.reason(), harness.writes, harness.active.serve.versions) == (
        "InvalidServeConfig",
        [],
        ["v1"],
    )
    assert words in harness.message("Ready")


def test_after_a_refusal_a_head_that_forgot_gets_the_last_good_config():
    harness = serving()
    serve = harness.active.serve
    serve.refusal = "No such field"
    assert harness.edit(serveConfigV2=serve_config("v2")).settle().reason() == "ServeConfigRefused"
    serve.config = None
    sent = [request.body for request in harness.settle(after=1).results if hasattr(request, "body")]
    assert any(b"shop:v1" in body for body in sent)


def test_an_unschedulable_worker_hides_no_failed_application():
    harness = with_deadline().edit(workers()).settle().upgrade(status="DEPLOY_FAILED")
    harness.pending.set_pod_status(harness.pending.workers[0], UNSCHEDULABLE, nodeName="")
    assert (harness.settle().reason(), len(harness.settle(after=601).clusters)) == ("DeployFailed", 1)


def test_under_an_invalid_spec_a_restarted_head_gets_its_config_again():
    harness = serving().annotate({"ray.io/initializing-timeout": "soon"}).settle()
    harness.active.serve.config = None
    assert (harness.settle(after=60).reason(), harness.active.serve.versions) == (
        "ValidationFailed",
        ["v1", "v1"],
    )


def test_a_trial_with_fewer_groups_ends_when_they_come_back():
    harness = serving(cluster=workers(group("extra")))
    first, harness.next_serve = harness.active, Serve(status="DEPLOYING")
    assert harness.edit(workers()).settle(after=5).pending
    assert list(harness.edit(workers(group("extra"))).settle().clusters) == [first.name]


def test_a_first_start_that_has_a_fault_is_not_stored_as_a_wait():
    harness = starting(Serve(**IMPORT_ERROR))
    assert (harness.reason("Ready"), harness.reason()) == ("Initializing", "DeployFailed")
    assert harness.status["causes"]["Ready"]["wait"] is False
