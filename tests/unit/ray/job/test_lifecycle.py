"""Each row of the lifecycle's table, and what retries, deadlines and Kueue make of them."""

import pytest

from tests.support.manifests import ray_cluster, ray_job
from tests.unit.ray.harness import NOW, actions
from tests.unit.ray.job.harness import JobHarness, failed, job_harness, starting
from trimtab.model.meta import timestamp
from trimtab.planning.plan import Create, Patch, Recheck
from trimtab.planning.requests import Outcome, Result
from trimtab.ray.job.lifecycle import GRACE_EXCEEDED
from trimtab.ray.job.planner import FINALIZER

HTTP, INTERACTIVE = {"submissionMode": "HTTPMode"}, {"submissionMode": "InteractiveMode"}
SUSPENDABLE = {"shutdownAfterJobFinishes": True}
OWN_COMMAND = {"spec": {"containers": [{"name": "own", "image": "own", "command": ["submit"]}]}}


def outcome(harness):
    return harness.phase, harness.status.get("reason"), harness.ready["reason"]


def test_the_attempt_is_on_record_before_anything_is_made_or_submitted():
    harness = job_harness().settle()
    steps = [each.resource.kind if isinstance(each, Create) else each.changes for each in harness.writes]
    finalizer, identity, cluster, running, _, record, submitter = steps
    assert finalizer == {"metadata": {"finalizers": [FINALIZER]}}
    assert identity["status"].keys() >= {"jobId", "rayClusterName", "startTime"}
    assert running["status"]["dashboardURL"].endswith("-head-svc.team.svc.cluster.local:8265")
    assert "session-1" in record["metadata"]["annotations"]["trimtab/attempt"]
    assert (cluster, submitter) == ("RayCluster", "Job")
    assert all(each.if_unchanged for each in harness.writes if isinstance(each, Patch))


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
@pytest.mark.parametrize(
    ("in_ray", "expected", "counts"),
    [
        ("SUCCEEDED", ("Complete", None, "Succeeded"), (1, 0)),
        ("STOPPED", ("Complete", None, "Stopped"), (0, 0)),
        ("FAILED", ("Failed", "AppFailed", "AppFailed"), (0, 1)),
    ],
)
def test_rays_result_ends_the_job(mode, in_ray, expected, counts):
    harness = job_harness(submissionMode=mode).run()
    assert (harness.ready["status"], harness.status["jobStatus"]) == ("True", "RUNNING")
    assert outcome(harness.end(in_ray)) == expected
    assert harness.phases == ["Initializing", "Running", expected[0]]
    assert (harness.status["succeeded"], harness.status["failed"]) == counts
    rest = dict(harness.status)
    assert (harness.settle(after=3600).status, harness.plan().requests) == (rest, [])


def test_an_interactive_job_waits_for_its_id():
    harness = job_harness(**INTERACTIVE).settle()
    assert (harness.phase, harness.status.get("jobId")) == ("Waiting", None)
    harness.edit(jobId="mine").run().end("SUCCEEDED")
    assert (harness.phase, harness.status["jobId"]) == ("Complete", "mine")
    assert harness.made("Job") == harness.ray.received == []


def test_an_interactive_job_that_ray_never_has_fails():
    harness = job_harness(**INTERACTIVE).settle().edit(jobId="wrong")
    assert harness.settle(after=299).phase == "Running"
    assert outcome(harness.settle(after=1)) == ("Failed", "AppFailed", "JobMissing")


def test_a_mistyped_id_does_not_cost_a_running_job_its_cluster():
    harness = job_harness(**INTERACTIVE, shutdownAfterJobFinishes=True).settle().edit(jobId="wrong")
    harness.ray.runs_another_job = True
    assert harness.settle().settle(after=3600).phase == "Running"
    harness.ray.runs_another_job = False
    assert (harness.settle().phase, harness.cluster) == ("Failed", None)


def test_a_selected_cluster_is_waited_for_and_never_made():
    missing = job_harness(on="demo").settle()
    assert (outcome(missing), missing.cluster) == (("Initializing", None, "RayClusterNotFound"), None)
    harness = JobHarness(ray_job(on="demo"), selected=ray_cluster(groups=[])).run()
    assert (harness.phase, harness.status["rayClusterName"], harness.made("RayCluster")) == (
        "Running",
        "demo",
        [],
    )


def test_the_submitter_gets_time_to_deliver_the_log():
    harness = job_harness().run()
    harness.ray.job = {"status": "SUCCEEDED", "end_time": int(NOW * 1000)}
    assert (harness.settle(after=299).phase, harness.plan().wake_at) == ("Running", NOW + 300)
    assert harness.settle(after=1).phase == "Complete"


def count_a_restart(harness):
    harness.cluster.pods[harness.cluster.head]["status"]["containerStatuses"][0]["restartCount"] = 1


def restart_ray(harness):
    count_a_restart(harness)
    harness.ray.respond = lambda _, now: Result(Outcome.CONNECTION_REFUSED, now, failing_since=now)


def start_afresh(harness):
    harness.ray.session, harness.ray.job = "another", None


def cut_node(harness):
    harness.cluster.silence(harness.cluster.head, 60)
    harness.cluster.terminate(harness.cluster.head)


@pytest.mark.parametrize(
    ("blow", "words"),
    [
        (JobHarness.lose_head, "is gone"),
        (lambda harness: harness.cluster.terminate(harness.cluster.head), "was deleted"),
        (cut_node, "which is unreachable"),
        (restart_ray, "has restarted Ray"),
        (start_afresh, "started afresh"),
        (lambda harness: setattr(harness, "cluster", None), "RayCluster job-"),
    ],
)
def test_a_lost_head_fails_the_attempt_and_nothing_is_submitted_again(blow, words):
    harness = job_harness(**HTTP).run()
    blow(harness)
    assert outcome(harness.settle()) == ("Failed", "AppFailed", "HeadLost")
    assert words in harness.status["message"]
    assert len(harness.ray.received) == 1


def test_a_restart_from_before_the_submission_that_is_seen_late_fails_nothing():
    harness = job_harness().run()
    count_a_restart(harness)
    assert harness.settle(after=60).phase == "Running"


def test_a_job_may_finish_on_a_deleted_head_that_has_a_long_grace_period():
    harness = job_harness().run()
    deletion = {"deletionTimestamp": timestamp(NOW + 600), "deletionGracePeriodSeconds": 600}
    harness.cluster.edit_pod(harness.cluster.head, {"metadata": deletion})
    harness.cluster.settle()
    assert harness.settle(after=100).end("SUCCEEDED").phase == "Complete"


def test_a_head_that_is_only_missing_from_the_cache_is_looked_for_first():
    decided = job_harness().run().lose_head().plan()
    assert [type(each) for each in actions(decided)] == [Recheck, Patch]


def test_a_silent_node_alone_fails_nothing():
    harness = job_harness().run()
    harness.cluster.silence(harness.cluster.head, 5)
    harness.ray.silent_since = NOW
    assert harness.settle(after=1000).phase == "Running"


def test_a_fault_tolerant_job_outlives_its_head():
    cluster = ray_cluster(groups=[], gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    harness = job_harness(cluster=cluster).run().lose_head()
    assert harness.settle().phase == "Running"


def test_a_submitter_that_fails_before_ray_has_the_job_says_why():
    harness = (
        job_harness().settle().add_submitter_pod(failed("Ray refused the job: no")).end_submitter("Failed")
    )
    assert harness.settle().phase == "Running"
    assert outcome(harness.settle(after=3)) == ("Failed", "SubmissionFailed", "SubmissionFailed")
    assert "Ray refused the job: no" in harness.status["message"]


def test_a_submitter_that_fails_later_fails_nothing():
    harness = job_harness().run().end_submitter("Failed")
    assert (harness.settle(after=3600).phase, harness.ready["status"]) == ("Running", "True")
    assert harness.end("SUCCEEDED").phase == "Complete"


def test_rays_refusal_fails_an_http_submission():
    harness = job_harness(**HTTP)
    harness.ray.refusal = "Traceback:\n  a line\nValueError: no such plugin\n"
    assert outcome(harness.settle().settle(after=2)) == ("Failed", "SubmissionFailed", "SubmissionFailed")
    assert "refused the job: ValueError: no such plugin" in harness.status["message"]


def test_a_job_that_was_deleted_from_ray_is_not_submitted_again():
    harness = job_harness(**HTTP).run()
    harness.ray.job = None
    assert harness.settle(after=5).phase == "Running"
    assert outcome(harness.settle(after=1)) == ("Failed", "AppFailed", "JobMissing")
    assert [each.path for each in harness.ray.received].count("/api/jobs/") == 1


def test_a_command_that_submits_nothing_fails_the_job():
    harness = job_harness(submitterPodTemplate=OWN_COMMAND).settle().end_submitter()
    assert outcome(harness.settle(after=3)) == ("Failed", "AppFailed", "JobMissing")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, ("Failed", GRACE_EXCEEDED, "SubmitterEnded")),
        ({"submitterPodTemplate": OWN_COMMAND}, ("Running", None, "Running")),
    ],
)
def test_only_our_submitter_must_outlast_the_job(spec, expected):
    harness = job_harness(**spec).run().end_submitter()
    assert harness.settle(after=29).phase == "Running"
    assert outcome(harness.settle(after=1)) == expected


def test_a_long_dashboard_outage_fails_the_job_for_good():
    harness = job_harness(backoffLimit=1).run()
    harness.ray.silent_since = NOW
    assert outcome(harness.settle(after=299)) == ("Running", None, "DashboardUnreachable")
    assert outcome(harness.settle(after=1))[:2] == ("Failed", "JobStatusCheckTimeoutExceeded")


def test_a_question_that_cannot_be_put_is_reported_and_fails_nothing():
    harness = job_harness().run()
    harness.ray.respond = lambda _, now: Result(Outcome.NOT_SENT, now, error="no right", failing_since=NOW)
    assert outcome(harness.settle(after=1000)) == ("Running", None, "DashboardUnreachable")
    assert "no right" in harness.status["message"]
    assert "jobStatusCheckFailureStartTime" not in harness.status


def test_a_reply_ends_a_dashboard_outage():
    harness = job_harness().run()
    harness.ray.silent_since = NOW
    assert harness.settle(after=200).status["jobStatusCheckFailureStartTime"] == timestamp(NOW)
    harness.ray.silent_since = None
    assert "jobStatusCheckFailureStartTime" not in harness.settle(after=200).status


def test_each_retry_has_a_new_cluster_and_id_until_the_limit():
    harness, ids = job_harness(backoffLimit=2), set()
    for _ in range(3):
        ids.add(harness.run().status["jobId"])
        harness.end("FAILED")
    assert harness.phases == ["Initializing", "Running", "Retrying", ""] * 2 + [
        *("Initializing", "Running", "Failed")
    ]
    assert len(ids) == len({each["metadata"]["name"] for each in harness.made("RayCluster")}) == 3
    assert (harness.status["failed"], len(harness.made("Job"))) == (3, 3)


def test_a_retry_after_a_lost_head_can_succeed():
    harness = job_harness(backoffLimit=1).run().lose_head().run().end("SUCCEEDED")
    assert (harness.phase, harness.status["failed"], harness.status["succeeded"]) == ("Complete", 1, 1)
    assert "reason" not in harness.status


@pytest.mark.parametrize(
    ("begin", "field", "reason"),
    [
        (starting, "activeDeadlineSeconds", "DeadlineExceeded"),
        (lambda **spec: job_harness(**spec).run(), "activeDeadlineSeconds", "DeadlineExceeded"),
        (starting, "preRunningDeadlineSeconds", "PreRunningDeadlineExceeded"),
        (
            lambda **spec: job_harness(**INTERACTIVE, **spec).settle(),
            "preRunningDeadlineSeconds",
            "PreRunningDeadlineExceeded",
        ),
    ],
)
def test_a_deadline_fails_the_job_on_time(begin, field, reason):
    harness = begin(**{field: 60}).settle(after=59)
    assert (harness.status["failed"], harness.plan().wake_at) == (0, NOW + 60)
    assert outcome(harness.settle(after=1))[:2] == ("Failed", reason)
    assert field in harness.status["message"]


@pytest.mark.parametrize(
    ("field", "phase"), [("activeDeadlineSeconds", "Failed"), ("preRunningDeadlineSeconds", "Initializing")]
)
def test_only_a_late_start_is_retried(field, phase):
    harness = starting(backoffLimit=1, **{field: 60}).settle(after=60)
    assert (harness.phase, harness.status["failed"]) == (phase, 1)


def test_a_running_job_is_past_its_pre_running_deadline_at_no_cost():
    assert job_harness(preRunningDeadlineSeconds=60).run().settle(after=100).phase == "Running"


@pytest.mark.parametrize("spec", [{"activeDeadlineSeconds": 1}, {"suspend": True}])
def test_finished_work_is_not_undone(spec):
    harness = job_harness(**SUSPENDABLE).run().edit(**spec)
    harness.now += 10
    assert harness.end("SUCCEEDED").phase == "Complete"


@pytest.mark.parametrize(
    "begin",
    [
        lambda: starting(**SUSPENDABLE),
        lambda: job_harness(**INTERACTIVE, **SUSPENDABLE).settle(),
        lambda: job_harness(**SUSPENDABLE).run(),
        lambda: job_harness(**SUSPENDABLE).run().lose_head().end_submitter("Failed"),
    ],
    ids=["initializing", "waiting", "running", "torn down"],
)
def test_a_preemption_frees_everything_and_spends_no_retry(begin):
    harness = begin().edit(suspend=True).settle()
    assert (harness.phases[-2:], harness.cluster, harness.submitter) == (
        ["Suspending", "Suspended"],
        None,
        None,
    )
    assert not harness.status.keys() & {"jobId", "jobStatus", "rayClusterName", "rayClusterStatus"}
    harness.edit(suspend=False).settle(after=100)
    assert (harness.status["failed"], harness.status["startTime"]) == (0, timestamp(NOW + 100))
    assert len(harness.made("RayCluster")) == 2


def test_what_kueue_injects_reaches_the_cluster_and_later_edits_do_not():
    def place(harness, pool, **spec):
        head = {"template": {"spec": {"nodeSelector": {"pool": pool}}}}
        return harness.edit(rayClusterSpec={"headGroupSpec": head}, **spec)

    harness = JobHarness(
        ray_job(suspend=True, **SUSPENDABLE), labels={"kueue.x-k8s.io/queue-name": "q"}
    ).settle()
    assert (outcome(harness), harness.phases, harness.cluster) == (
        ("Suspended", None, "Queued"),
        ["Suspended"],
        None,
    )
    place(harness, "spot", suspend=False).run()
    assert harness.cluster.pods[harness.cluster.head]["spec"]["nodeSelector"] == {"pool": "spot"}
    assert actions(place(harness, "other").plan()) == []


def test_an_edit_cannot_suspend_a_job_on_a_selected_cluster():
    harness = JobHarness(ray_job(on="demo", submissionMode="HTTPMode"), selected=ray_cluster()).run()
    assert harness.edit(suspend=True).settle().edit(suspend=False).settle().phases == [
        "Initializing",
        "Running",
    ]
    assert len(harness.ray.received) == 1


def test_a_bad_edit_holds_up_the_submission_but_not_the_deadline():
    harness = JobHarness(ray_job(submissionMode="HTTPMode", activeDeadlineSeconds=60))
    harness.starts_clusters = False
    harness.settle().edit(runtimeEnvYAML="a: [").cluster.settle()
    assert harness.settle().status["message"].startswith("spec.runtimeEnvYAML: line")
    assert harness.settle(after=60).status["reason"] == "DeadlineExceeded"


def test_multikueues_jobs_are_left_alone():
    harness = job_harness(managedBy="kueue.x-k8s.io/multikueue").settle()
    assert (harness.writes, harness.status) == ([], {})
