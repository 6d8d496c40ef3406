"""A job that is past its deadline or is deleted does not run on, and the finalizer always ends."""

import pytest

from tests.support.manifests import ray_cluster, ray_job
from tests.unit.ray.harness import NOW
from tests.unit.ray.job.harness import JobHarness, either, job_harness
from trimtab.planning.requests import HttpSend, Outcome, Result


def on_a_shared_cluster(**spec):
    return JobHarness(ray_job(on="demo", jobId="a/b", **spec), selected=ray_cluster(groups=[]))


def stops(harness):
    return [each.path for each in harness.ray.received if each.path.endswith("/stop")]


def is_released(harness):
    return not harness.job["metadata"]["finalizers"]


def test_a_job_past_its_deadline_is_stopped_and_then_left_alone():
    harness = on_a_shared_cluster(activeDeadlineSeconds=10).run().settle(after=10)
    assert (harness.phase, harness.plan().requests, harness.plan().actions) == ("Failed", [], [])
    assert stops(harness) == ["/api/jobs/a%2Fb/stop"]


@pytest.mark.parametrize("spec", [{}, either("DeleteNone", "DeleteCluster")])
def test_a_job_that_failed_only_for_our_lack_of_an_answer_runs_on(spec):
    harness = job_harness(**spec).run()
    silence, respond = Result(Outcome.UNREACHABLE, NOW, failing_since=NOW), harness.ray.respond
    harness.ray.respond = lambda call, now: respond(call, now) if isinstance(call, HttpSend) else silence
    assert harness.settle(after=300).phase == "Failed"
    assert (stops(harness), harness.cluster is None) == ([], False)


def test_a_job_whose_submitter_was_marked_complete_runs_on():
    harness = on_a_shared_cluster().run().end_submitter().settle(after=30)
    assert (harness.phase, stops(harness)) == ("Failed", [])


def test_deletion_stops_a_job_that_ran_on():
    harness = on_a_shared_cluster().run()
    harness.ray.silent_since = NOW
    harness.settle(after=300).ray.silent_since = None
    assert (is_released(harness.delete().settle()), len(stops(harness))) == (True, 1)


def test_a_job_of_the_same_id_in_another_session_is_not_stopped():
    harness = on_a_shared_cluster().run().delete()
    harness.ray.session = "another"
    assert (is_released(harness.settle().settle(after=60)), stops(harness)) == (True, [])


def test_deletion_stops_the_job():
    harness = on_a_shared_cluster().run().delete().settle()
    assert (is_released(harness), len(stops(harness))) == (True, 1)


@pytest.mark.parametrize(
    "begin",
    [
        lambda: job_harness().run().end("SUCCEEDED"),
        lambda: job_harness().run().lose_head(),
        lambda: job_harness(suspend=True, shutdownAfterJobFinishes=True).settle(),
        lambda: job_harness().run().edit(backoffLimit="many"),
    ],
    ids=["finished", "head lost", "suspended", "unreadable spec"],
)
def test_with_nothing_to_stop_deletion_does_not_wait(begin):
    harness = begin().delete().settle()
    assert (is_released(harness), stops(harness)) == (True, [])


@pytest.mark.parametrize(("begin", "timeout"), [(job_harness, 0), (on_a_shared_cluster, 30)])
def test_a_silent_ray_holds_deletion_up_only_so_long(begin, timeout):
    harness = begin().run().delete()
    harness.ray.silent_since = NOW
    if timeout:
        assert (is_released(harness.settle(after=timeout - 1)), harness.ready["reason"]) == (
            False,
            "Deleting",
        )
    assert is_released(harness.settle(after=1))


def test_a_submission_on_its_way_cannot_outlive_the_deletion():
    harness = on_a_shared_cluster().settle().delete().settle()
    assert (harness.submitter, is_released(harness)) == (None, False)
    assert is_released(harness.settle(after=10))


def test_a_failed_jobs_submitter_may_not_submit_late():
    harness = job_harness(activeDeadlineSeconds=10).settle()
    assert harness.submitter is not None
    assert (harness.settle(after=10).phase, harness.submitter) == ("Failed", None)


def about_to_be_submitted():
    """An HTTPMode job whose next plan holds the submission."""
    harness = job_harness(submissionMode="HTTPMode", shutdownAfterJobFinishes=True, activeDeadlineSeconds=10)
    harness.ray.refusal = "Not yet."
    harness.settle().ray.refusal = ""
    harness.ray.received.clear()
    return harness


def submissions(ray):
    return [each for each in ray.received if each.path == "/api/jobs/"]


def test_the_submission_is_a_staged_action_and_no_write_comes_before_it():
    harness = about_to_be_submitted()
    harness.children.clear()  # So that there is a Service to create.
    decided = harness.plan()
    assert (decided.actions[:1], len(decided.actions)) == (submissions(harness.ray), 2)
    assert not any(isinstance(each, HttpSend) for each in decided.requests)


@pytest.mark.parametrize(
    ("end", "seconds", "phase"),
    [
        (lambda harness: harness.edit(suspend=True), 0, "Suspended"),
        (lambda harness: harness, 10, "Failed"),
        (lambda harness: harness.delete(), 0, "Running"),
    ],
    ids=["suspended", "past its deadline", "deleted"],
)
def test_the_plan_that_ends_an_attempt_does_not_submit_it(end, seconds, phase):
    harness = about_to_be_submitted()
    ray = harness.ray
    assert (end(harness).settle(after=seconds).phase, submissions(ray), ray.job) == (phase, [], None)
