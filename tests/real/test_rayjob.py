"""RayJobs on real Ray. Jobs share a cluster where they can, since each start of Ray is slow."""

import json

import pytest
import yaml

from tests.support.manifests import group, placed, ray_cluster, ray_job
from tests.support.operator import ROOT
from tests.support.tally import Tally
from tests.support.waiting import eventually, throughout

AWKWARD = 'it\'s "so" $HOME $(PATH) $$ `id` \\n\n\tsecond line, żółć 日本 🙂'
RETRY_ONCE = {"backoffLimit": 1, "shutdownAfterJobFinishes": True}

ASK_RAY = """
import json, os, urllib.request
headers = {{"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"], "Content-Type": "application/json"}}
request = urllib.request.Request("http://127.0.0.1:8265/api/jobs/{path}", {body!r}, headers)
print(urllib.request.urlopen(request).read().decode())
"""


def ask_ray(kube, cluster, path="", body=None):
    return json.loads(
        kube.run_python(ASK_RAY.format(path=path, body=body and json.dumps(body).encode()), cluster)
    )


def submitter_pods(kube, job):
    pods = kube.list("pods", f"job-name={job}")
    return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def rule(policy, seconds, **condition):
    return {
        "policy": policy,
        "condition": (condition or {"jobStatus": "SUCCEEDED"}) | {"ttlSeconds": seconds},
    }


def test_the_example_succeeds_and_jobs_that_select_its_cluster_run_exactly_once(kube, start_operator):
    operator, tally = start_operator("--enable-leader-election=false"), Tally(kube)
    example = yaml.safe_load((ROOT / "examples/rayjob.yaml").read_text())
    example["spec"]["ttlSecondsAfterFinished"] = 3600
    kube.create(example)
    on = kube.wait_job("squares", jobDeploymentStatus="Complete", succeeded=1)["rayClusterName"]
    assert "Sum: 285" in kube.kubectl("logs", "job/squares")

    text = {
        "entrypoint": f": <<'END'\n{AWKWARD}\nEND\n",
        "metadata": {"note": AWKWARD},
        "runtimeEnvYAML": yaml.safe_dump({"env_vars": {"NOTE": AWKWARD}}, allow_unicode=True),
    }
    for mode in ("K8sJobMode", "HTTPMode"):
        kube.create(ray_job(mode.lower(), on=on, submissionMode=mode, entrypointNumCpus=0.5, **text))
    for name in ("k8sjobmode", "httpmode"):
        held = ask_ray(kube, on, kube.wait_job(name, jobDeploymentStatus="Complete", succeeded=1)["jobId"])
        assert (held["entrypoint"], held["metadata"]) == (text["entrypoint"], text["metadata"])
        assert held["runtime_env"]["env_vars"] == {"NOTE": AWKWARD}

    # Its submitter is killed with no replacement allowed, or with one, and the operator is killed as well.
    for name, limit in (("bereft", 0), ("rejoined", 1)):
        kube.create(ray_job(name, tally.entrypoint(name), on=on, submitterConfig={"backoffLimit": limit}))
    kube.create(ray_job("direct", tally.entrypoint("direct"), on=on, submissionMode="HTTPMode"))
    eventually(lambda: operator.logged("job direct-"), 60, every=0.02)
    operator.kill()
    operator = start_operator("--enable-leader-election=false")
    for name in ("bereft", "rejoined"):
        tally.wait_for_runs(name, 1)
        kube.delete("pods", *submitter_pods(kube, name))
    eventually(lambda: "begun" in kube.kubectl("logs", *submitter_pods(kube, "rejoined")[:1]), 90, every=2)
    assert "Failed" in str(kube.get("jobs", "bereft")["status"]["conditions"])
    for name in ("bereft", "rejoined", "direct"):
        tally.release(name)
    for name in ("bereft", "rejoined", "direct"):
        kube.wait_job(name, jobDeploymentStatus="Complete", succeeded=1, failed=0)
        assert tally.runs(name) == [on]
    lines = kube.kubectl("logs", "job/rejoined").splitlines()  # A line of Ray's own may come between the two.
    assert [each for each in lines if each in ("begun", "released")] == ["begun", "released"]

    kube.patch("rayjobs", "squares", {"spec": {"ttlSecondsAfterFinished": 1}})
    eventually(lambda: kube.get("rayclusters", on) is None)
    assert operator.log("error") == []


@pytest.mark.slow
def test_interactive_failing_refused_overdue_and_deleted_jobs(kube, operator):
    kube.create(ray_job("mine", "", submissionMode="InteractiveMode"))
    on = kube.wait_job("mine", jobDeploymentStatus="Waiting")["rayClusterName"]
    ask_ray(kube, on, body={"entrypoint": "true", "submission_id": "by-hand"})
    kube.patch("rayjobs", "mine", {"spec": {"jobId": "by-hand"}})
    kube.wait_job("mine", jobDeploymentStatus="Complete", jobId="by-hand", succeeded=1)

    http = {"on": on, "submissionMode": "HTTPMode"}
    kube.create(ray_job("broken", 'python -c \'print("hunter" + "2"); import nowhere\'', **http))
    kube.create(ray_job("refused", runtimeEnvYAML="env_vars: {NUMBER: 1}", on=on))
    kube.create(ray_job("overdue", "sleep 600", activeDeadlineSeconds=20, jobId="overdue", **http))
    kube.create(ray_job("deleted", "sleep 600", jobId="deleted", **http))
    message = kube.wait_job("broken", jobDeploymentStatus="Failed", reason="AppFailed")["message"]
    assert ("No module named 'nowhere'" in message, "hunter2" in message) == (True, False)
    assert (
        "env_vars"
        in kube.wait_job("refused", jobDeploymentStatus="Failed", reason="SubmissionFailed")["message"]
    )
    kube.wait_job("overdue", jobDeploymentStatus="Failed", reason="DeadlineExceeded")
    kube.wait_job("deleted", jobStatus="RUNNING")
    kube.kubectl("delete", "rayjob", "deleted")
    eventually(lambda: {ask_ray(kube, on, name)["status"] for name in ("overdue", "deleted")} == {"STOPPED"})


@pytest.mark.slow
def test_a_failing_job_is_retried_and_then_fails(kube, operator):
    tally = Tally(kube)
    tally.release("job")
    strategy = {"onSuccess": {"policy": "DeleteNone"}, "onFailure": {"policy": "DeleteCluster"}}
    entrypoint = f"{tally.entrypoint('job')}; exit 7"
    kube.create(
        ray_job("job", entrypoint, backoffLimit=1, submissionMode="HTTPMode", deletionStrategy=strategy)
    )
    status = kube.wait_job(
        seconds=300, jobDeploymentStatus="Failed", reason="AppFailed", failed=2, succeeded=0
    )
    assert "exit code 7" in status["message"]
    assert len(set(tally.runs("job"))) == len(tally.runs("job")) == 2
    eventually(lambda: not kube.list("rayclusters"))


@pytest.mark.slow
def test_a_sidecar_job_is_suspended_and_resumed_and_its_deletion_rules_act_in_turn(kube, operator):
    tally, cluster = Tally(kube), ray_cluster(groups=[group(replicas=1)])
    options = {"submissionMode": "SidecarMode", "shutdownAfterJobFinishes": True}
    kube.create(ray_job("job", tally.entrypoint("job"), cluster, **options))
    tally.wait_for_runs("job", 1)
    kube.patch("rayjobs", "job", {"spec": {"suspend": True}})
    kube.wait_job(jobDeploymentStatus="Suspended", failed=0)
    assert not kube.list("rayclusters")

    rules = [rule("DeleteWorkers", 0), rule("DeleteCluster", 20), rule("DeleteSelf", 30)]
    rules.append(rule("DeleteSelf", 0, jobDeploymentStatus="Failed"))
    resumed = {
        "suspend": False,
        "shutdownAfterJobFinishes": False,
        "deletionStrategy": {"deletionRules": rules},
    }
    kube.patch("rayjobs", "job", {"spec": resumed})
    _, on = tally.wait_for_runs("job", 2)
    tally.release("job")
    kube.wait_job(jobDeploymentStatus="Complete", succeeded=1, failed=0)
    assert "begun\nreleased" in kube.kubectl("logs", kube.head(on), "-c", "ray-job-submitter")
    eventually(lambda: not kube.workers(on), 10)
    throughout(lambda: kube.head(on), 5)
    eventually(lambda: not kube.list("rayclusters"))
    throughout(lambda: kube.get("rayjobs", "job"), 5)
    eventually(lambda: kube.get("rayjobs", "job") is None)


def delete_head(kube, cluster):
    kube.delete("pods", kube.head(cluster))


def restart_head(kube, cluster):
    kube.kubectl("exec", kube.head(cluster), "--", "bash", "-c", "kill 1", check=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "blow"),
    [
        pytest.param("K8sJobMode", delete_head, marks=pytest.mark.claim("A job's head is lost")),
        ("HTTPMode", restart_head),
        ("SidecarMode", delete_head),
    ],
)
def test_a_lost_head_fails_the_attempt_even_if_the_operator_is_away(kube, start_operator, mode, blow):
    operator, tally = start_operator("--enable-leader-election=false"), Tally(kube)
    kube.create(ray_job("job", tally.entrypoint("job"), submissionMode=mode, **RETRY_ONCE))
    (first,) = tally.wait_for_runs("job", 1)
    operator.kill()
    blow(kube, first)
    if blow is restart_head:  # So that the operator returns to a Ray that answers, and has no such job.
        restarted = "status.containerStatuses[0].restartCount}=1"
        kube.kubectl("wait", f"--for=jsonpath={{.{restarted}", f"pod/{kube.head(first)}", "--timeout=120s")
        kube.kubectl("wait", "--for=condition=Ready", f"pod/{kube.head(first)}", "--timeout=120s")
    operator = start_operator("--enable-leader-election=false")
    tally.wait_for_runs("job", 2)
    assert operator.logged("Running → Retrying. The head was lost")
    tally.release("job")
    second = kube.wait_job(jobDeploymentStatus="Complete", succeeded=1, failed=1)["rayClusterName"]
    assert tally.runs("job") == [first, second] != [first, first]


@pytest.mark.slow
def test_a_cut_node_fails_the_job_whose_head_it_has_but_not_one_whose_submitter(sandbox, kube, operator):
    tally, doomed, safe = Tally(kube), placed("node3"), placed("node1")
    for name, head, submitter in (("job", doomed, safe), ("followed", safe, doomed)):
        cluster = ray_cluster(groups=[], head={"template": head})
        kube.create(ray_job(name, tally.entrypoint(name), cluster, submitterPodTemplate=submitter))
        tally.wait_for_runs(name, 1)
    (on,), (follower,) = tally.runs("job"), submitter_pods(kube, "followed")
    sandbox.cut("node3")
    try:
        status = kube.wait_job(jobDeploymentStatus="Failed", reason="AppFailed", failed=1)
        assert "The head was lost" in status["message"]
        # The cluster gets a new head, which our submitter finds, and leaves alone.
        eventually(lambda: "It is not submitted again" in kube.kubectl("logs", "job/job"), 180, every=3)
        (successor,) = eventually(lambda: set(submitter_pods(kube, "followed")) - {follower})
        tally.release("followed")
        kube.wait_job("followed", jobDeploymentStatus="Complete", succeeded=1, failed=0)
        assert "released" in kube.kubectl("logs", successor)
    finally:
        sandbox.mend("node3")
    assert (tally.runs("job"), ask_ray(kube, on), len(tally.runs("followed"))) == ([on], [], 1)
