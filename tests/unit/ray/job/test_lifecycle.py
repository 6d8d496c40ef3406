"""Each row of the lifecycle's table, and what retries, deadlines and Kueue make of them."""

import pytest

from tests.support.manifests import ray_cluster, ray_job
from tests.unit.ray.harness import NOW, actions
from tests.unit.ray.job.scene import JobScene, failed, job_scene, starting
from trimtab.model.meta import timestamp
from trimtab.planning.plan import Create, Patch, Recheck
from trimtab.planning.requests import Outcome, Result
from trimtab.ray.job.lifecycle import GRACE_EXCEEDED
from trimtab.ray.job.planner import FINALIZER

HTTP, INTERACTIVE = {"submissionMode": "HTTPMode"}, {"submissionMode": "InteractiveMode"}
SUSPENDABLE = {"shutdownAfterJobFinishes": True}
OWN_COMMAND = {"spec": {"containers": [{"name": "own", "image": "own", "command": ["submit"]}]}}


def outcome(scene):
    return scene.phase, scene.status.get("reason"), scene.ready["reason"]


def test_the_attempt_is_on_record_before_anything_is_made_or_submitted():
    scene = job_scene().settle()
    steps = [each.resource.kind if isinstance(each, Create) else each.changes for each in scene.writes]
    finalizer, identity, cluster, running, _, record, submitter = steps
    assert finalizer == {"metadata": {"finalizers": [FINALIZER]}}
    assert identity["status"].keys() >= {"jobId", "rayClusterName", "startTime"}
    assert running["status"]["dashboardURL"].endswith("-head-svc.team.svc.cluster.local:8265")
    assert "session-1" in record["metadata"]["annotations"]["trimtab/attempt"]
    assert (cluster, submitter) == ("RayCluster", "Job")
    assert all(each.if_unchanged for each in scene.writes if isinstance(each, Patch))


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
@pytest.mark.parametrize(
    ("in_ray", "expected", "counts"),
    [
        ("SUCCEEDED", ("Complete", None, "Succeeded"), (1, 0)),
        ("STOPPED", ("Complete", None, "Stopped"), (0, 0)),
        ("FAILED", ("Failed", "AppFailed", "AppFailed"), (0, 1)),
    ],
)
def test_rays_word_ends_the_job(mode, in_ray, expected, counts):
    scene = job_scene(submissionMode=mode).run()
    assert (scene.ready["status"], scene.status["jobStatus"]) == ("True", "RUNNING")
    assert outcome(scene.end(in_ray)) == expected
    assert scene.phases == ["Initializing", "Running", expected[0]]
    assert (scene.status["succeeded"], scene.status["failed"]) == counts
    rest = dict(scene.status)
    assert (scene.settle(after=3600).status, scene.plan().requests) == (rest, [])


def test_an_interactive_job_waits_for_its_id():
    scene = job_scene(**INTERACTIVE).settle()
    assert (scene.phase, scene.status.get("jobId")) == ("Waiting", None)
    scene.edit(jobId="mine").run().end("SUCCEEDED")
    assert (scene.phase, scene.status["jobId"]) == ("Complete", "mine")
    assert scene.made("Job") == scene.ray.received == []


def test_an_interactive_job_that_ray_never_has_fails():
    scene = job_scene(**INTERACTIVE).settle().edit(jobId="wrong")
    assert scene.settle(after=299).phase == "Running"
    assert outcome(scene.settle(after=1)) == ("Failed", "AppFailed", "JobMissing")


def test_a_selected_cluster_is_waited_for_and_never_made():
    missing = job_scene(on="demo").settle()
    assert (outcome(missing), missing.host) == (("Initializing", None, "RayClusterNotFound"), None)
    scene = JobScene(ray_job(on="demo"), selected=ray_cluster(groups=[])).run()
    assert (scene.phase, scene.status["rayClusterName"], scene.made("RayCluster")) == ("Running", "demo", [])


def test_the_submitter_gets_time_to_deliver_the_log():
    scene = job_scene().run()
    scene.ray.job = {"status": "SUCCEEDED", "end_time": int(NOW * 1000)}
    assert (scene.settle(after=299).phase, scene.plan().wake_at) == ("Running", NOW + 300)
    assert scene.settle(after=1).phase == "Complete"


def restart_ray(scene):
    scene.host.pods[scene.host.head]["status"]["containerStatuses"][0]["restartCount"] = 1


def start_afresh(scene):
    scene.ray.session, scene.ray.job = "another", None


def cut_node(scene):
    scene.host.silence(scene.host.head, 60)
    scene.host.terminate(scene.host.head)


@pytest.mark.parametrize(
    ("blow", "words"),
    [
        (JobScene.lose_head, "is gone"),
        (lambda scene: scene.host.terminate(scene.host.head), "was deleted"),
        (cut_node, "which is unreachable"),
        (restart_ray, "has restarted Ray"),
        (start_afresh, "started afresh"),
        (lambda scene: setattr(scene, "host", None), "RayCluster job-"),
    ],
)
def test_a_lost_head_fails_the_attempt_and_nothing_is_submitted_again(blow, words):
    scene = job_scene(**HTTP).run()
    blow(scene)
    assert outcome(scene.settle()) == ("Failed", "AppFailed", "HeadLost")
    assert words in scene.status["message"]
    assert len(scene.ray.received) == 1


def test_a_head_that_is_only_missing_from_the_cache_is_looked_for_first():
    decided = job_scene().run().lose_head().plan()
    assert [type(each) for each in actions(decided)] == [Recheck, Patch]


def test_a_silent_node_alone_fails_nothing():
    scene = job_scene().run()
    scene.host.silence(scene.host.head, 5)
    scene.ray.silent_since = NOW
    assert scene.settle(after=1000).phase == "Running"


def test_a_fault_tolerant_job_outlives_its_head():
    cluster = ray_cluster(groups=[], gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    scene = job_scene(cluster=cluster).run().lose_head()
    assert scene.settle().phase == "Running"


def test_a_submitter_that_fails_before_ray_has_the_job_says_why():
    scene = job_scene().settle().add_submitter_pod(failed("Ray refused the job: no")).end_submitter("Failed")
    assert scene.settle().phase == "Running"
    assert outcome(scene.settle(after=3)) == ("Failed", "SubmissionFailed", "SubmissionFailed")
    assert "Ray refused the job: no" in scene.status["message"]


def test_a_submitter_that_fails_later_fails_nothing():
    scene = job_scene().run().end_submitter("Failed")
    assert (scene.settle(after=3600).phase, scene.ready["status"]) == ("Running", "True")
    assert scene.end("SUCCEEDED").phase == "Complete"


def test_rays_refusal_fails_an_http_submission():
    scene = job_scene(**HTTP)
    scene.ray.refusal = "Traceback:\n  a line\nValueError: no such plugin\n"
    assert outcome(scene.settle().settle(after=2)) == ("Failed", "SubmissionFailed", "SubmissionFailed")
    assert "refused the job: ValueError: no such plugin" in scene.status["message"]


def test_a_job_that_was_deleted_from_ray_is_not_submitted_again():
    scene = job_scene(**HTTP).run()
    scene.ray.job = None
    assert outcome(scene.settle()) == ("Failed", "AppFailed", "JobMissing")
    assert [each.path for each in scene.ray.received].count("/api/jobs/") == 1


def test_a_command_that_submits_nothing_fails_the_job():
    scene = job_scene(submitterPodTemplate=OWN_COMMAND).settle().end_submitter()
    assert outcome(scene.settle(after=3)) == ("Failed", "AppFailed", "JobMissing")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, ("Failed", GRACE_EXCEEDED, "SubmitterEnded")),
        ({"submitterPodTemplate": OWN_COMMAND}, ("Running", None, "Running")),
    ],
)
def test_only_our_submitter_must_outlast_the_job(spec, expected):
    scene = job_scene(**spec).run().end_submitter()
    assert scene.settle(after=29).phase == "Running"
    assert outcome(scene.settle(after=1)) == expected


def test_a_long_silence_fails_the_job_for_good():
    scene = job_scene(backoffLimit=1).run()
    scene.ray.silent_since = NOW
    assert outcome(scene.settle(after=299)) == ("Running", None, "DashboardUnreachable")
    assert outcome(scene.settle(after=1))[:2] == ("Failed", "JobStatusCheckTimeoutExceeded")


def test_a_question_that_cannot_be_put_is_reported_and_fails_nothing():
    scene = job_scene().run()
    scene.ray.answer = lambda _, now: Result(Outcome.NOT_SENT, now, error="no right", failing_since=NOW)
    assert outcome(scene.settle(after=1000)) == ("Running", None, "DashboardUnreachable")
    assert "no right" in scene.status["message"]
    assert "jobStatusCheckFailureStartTime" not in scene.status


def test_an_answer_ends_a_silence():
    scene = job_scene().run()
    scene.ray.silent_since = NOW
    assert scene.settle(after=200).status["jobStatusCheckFailureStartTime"] == timestamp(NOW)
    scene.ray.silent_since = None
    assert "jobStatusCheckFailureStartTime" not in scene.settle(after=200).status


def test_each_retry_has_a_new_cluster_and_id_until_the_limit():
    scene, ids = job_scene(backoffLimit=2), set()
    for _ in range(3):
        ids.add(scene.run().status["jobId"])
        scene.end("FAILED")
    assert scene.phases == ["Initializing", "Running", "Retrying", ""] * 2 + [
        *("Initializing", "Running", "Failed")
    ]
    assert len(ids) == len({each["metadata"]["name"] for each in scene.made("RayCluster")}) == 3
    assert (scene.status["failed"], len(scene.made("Job"))) == (3, 3)


def test_a_retry_after_a_lost_head_can_succeed():
    scene = job_scene(backoffLimit=1).run().lose_head().run().end("SUCCEEDED")
    assert (scene.phase, scene.status["failed"], scene.status["succeeded"]) == ("Complete", 1, 1)
    assert "reason" not in scene.status


@pytest.mark.parametrize(
    ("begin", "field", "reason"),
    [
        (starting, "activeDeadlineSeconds", "DeadlineExceeded"),
        (lambda **spec: job_scene(**spec).run(), "activeDeadlineSeconds", "DeadlineExceeded"),
        (starting, "preRunningDeadlineSeconds", "PreRunningDeadlineExceeded"),
        (
            lambda **spec: job_scene(**INTERACTIVE, **spec).settle(),
            "preRunningDeadlineSeconds",
            "PreRunningDeadlineExceeded",
        ),
    ],
)
def test_a_deadline_fails_the_job_on_time(begin, field, reason):
    scene = begin(**{field: 60}).settle(after=59)
    assert (scene.status["failed"], scene.plan().wake_at) == (0, NOW + 60)
    assert outcome(scene.settle(after=1))[:2] == ("Failed", reason)
    assert field in scene.status["message"]


@pytest.mark.parametrize(
    ("field", "phase"), [("activeDeadlineSeconds", "Failed"), ("preRunningDeadlineSeconds", "Initializing")]
)
def test_only_a_late_start_is_retried(field, phase):
    scene = starting(backoffLimit=1, **{field: 60}).settle(after=60)
    assert (scene.phase, scene.status["failed"]) == (phase, 1)


def test_a_running_job_is_past_its_pre_running_deadline_at_no_cost():
    assert job_scene(preRunningDeadlineSeconds=60).run().settle(after=100).phase == "Running"


@pytest.mark.parametrize("spec", [{"activeDeadlineSeconds": 1}, {"suspend": True}])
def test_finished_work_is_not_undone(spec):
    scene = job_scene(**SUSPENDABLE).run().edit(**spec)
    scene.now += 10
    assert scene.end("SUCCEEDED").phase == "Complete"


@pytest.mark.parametrize(
    "begin",
    [
        lambda: starting(**SUSPENDABLE),
        lambda: job_scene(**INTERACTIVE, **SUSPENDABLE).settle(),
        lambda: job_scene(**SUSPENDABLE).run(),
        lambda: job_scene(**SUSPENDABLE).run().lose_head().end_submitter("Failed"),
    ],
    ids=["initializing", "waiting", "running", "torn down"],
)
def test_a_preemption_frees_everything_and_spends_no_retry(begin):
    scene = begin().edit(suspend=True).settle()
    assert (scene.phases[-2:], scene.host, scene.submitter) == (["Suspending", "Suspended"], None, None)
    assert not scene.status.keys() & {"jobId", "jobStatus", "rayClusterName", "rayClusterStatus"}
    scene.edit(suspend=False).settle(after=100)
    assert (scene.status["failed"], scene.status["startTime"]) == (0, timestamp(NOW + 100))
    assert len(scene.made("RayCluster")) == 2


def test_what_kueue_injects_reaches_the_cluster_and_later_edits_do_not():
    def place(scene, pool, **spec):
        head = {"template": {"spec": {"nodeSelector": {"pool": pool}}}}
        return scene.edit(rayClusterSpec={"headGroupSpec": head}, **spec)

    scene = JobScene(ray_job(suspend=True, **SUSPENDABLE), labels={"kueue.x-k8s.io/queue-name": "q"}).settle()
    assert (outcome(scene), scene.phases, scene.host) == (("Suspended", None, "Queued"), ["Suspended"], None)
    place(scene, "spot", suspend=False).run()
    assert scene.host.pods[scene.host.head]["spec"]["nodeSelector"] == {"pool": "spot"}
    assert actions(place(scene, "other").plan()) == []


def test_an_edit_cannot_suspend_a_job_on_a_selected_cluster():
    scene = JobScene(ray_job(on="demo", submissionMode="HTTPMode"), selected=ray_cluster()).run()
    assert scene.edit(suspend=True).settle().edit(suspend=False).settle().phases == [
        "Initializing",
        "Running",
    ]
    assert len(scene.ray.received) == 1


def test_a_bad_edit_holds_up_the_submission_but_not_the_deadline():
    scene = JobScene(ray_job(submissionMode="HTTPMode", activeDeadlineSeconds=60))
    scene.starts_clusters = False
    scene.settle().edit(runtimeEnvYAML="a: [").host.settle()
    assert scene.settle().status["message"].startswith("spec.runtimeEnvYAML: line")
    assert scene.settle(after=60).status["reason"] == "DeadlineExceeded"


def test_multikueues_jobs_are_left_alone():
    scene = job_scene(managedBy="kueue.x-k8s.io/multikueue").settle()
    assert (scene.writes, scene.status) == ([], {})
