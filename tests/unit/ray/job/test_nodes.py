"""The node that ended an attempt is named, and the next attempt avoids it."""

import json
from copy import deepcopy

import pytest

from tests.support.manifests import ray_job
from tests.unit.ray.gpus import avoided_by, break_gpu, gpu_cluster, reporting
from tests.unit.ray.harness import ClusterHarness, actions, created, node
from tests.unit.ray.job.harness import JobHarness, find_condition, starting
from trimtab.planning.plan import Delete, Patch
from trimtab.ray.cluster.pods.node_faults import NODE_FAULTS, RECENT_SECONDS
from trimtab.ray.cluster.pods.placement import AVOIDED_NODES, KARPENTER_LABEL, MOST_NODES


def running_job(workers=2, **spec):
    spec = {"backoffLimit": 2, "submissionMode": "HTTPMode"} | spec
    return JobHarness(ray_job(cluster=gpu_cluster(workers), **spec)).run()


def stored(body, annotation):
    return [each["node"] for each in json.loads(body["metadata"]["annotations"].get(annotation.key, "[]"))]


def avoided(job):
    """What the newest cluster was told."""
    return stored(job.made("RayCluster")[-1], AVOIDED_NODES)


def failure(job):
    """What the status said when the last attempt failed."""
    statuses = (each.changes["status"] for each in job.writes if getattr(each, "subresource", ""))
    return [each for each in statuses if each.get("jobDeploymentStatus") in ("Retrying", "Failed")][-1]


def lose_node(job, pod):
    name = job.cluster.node_of(pod)
    job.cluster.nodes[name] = node(name, taints=[{"key": "node.kubernetes.io/out-of-service"}])
    job.cluster.settle()
    return name


def spoil_gpu(job, pod):
    name = break_gpu(job.cluster, pod)
    job.cluster.settle()
    return name


def silence(job, pod):
    """Not for long enough to have the pod replaced."""
    job.cluster.silence(pod, 1)
    assert pod in job.cluster.settle().pods
    return job.cluster.node_of(pod)


@pytest.mark.parametrize("fault", [lose_node, silence, spoil_gpu])
def test_the_next_attempt_avoids_a_workers_node_and_the_spec_stays(fault):
    job = running_job()
    spec, name = deepcopy(job.job["spec"]), fault(job, job.cluster.workers[0])
    job.end("FAILED")
    first, second = job.made("RayCluster")
    assert (avoided(job), second["spec"], job.job["spec"]) == ([name], first["spec"], spec)
    message = failure(job)["message"]
    assert f"The next attempt avoids node {name} where it can." in message
    assert f"on node {name}, which" in message and "It is over." in message
    (why,) = (each.why for each in job.writes if getattr(each, "body", None) is second)
    assert f"avoids node {name}" in why and f"on node {name}, which" in why


def test_every_pod_of_that_attempt_prefers_the_other_nodes_that_still_exist():
    job = running_job()
    names = [lose_node(job, pod) for pod in job.cluster.workers]
    cluster = ClusterHarness(job.end("FAILED").made("RayCluster")[-1])
    cluster.nodes = {names[0]: node(names[0])}
    assert [avoided_by(pod) for pod in created(cluster.plan())] == [[names[0]]] * 3


def test_a_lost_heads_node_is_avoided():
    job = running_job()
    name = lose_node(job, job.cluster.head)
    assert avoided(job.settle()) == [name]
    assert failure(job)["message"].startswith("The head was lost")


def test_a_deleted_head_is_not_blamed_on_a_workers_gpu():
    job = running_job()
    spoil_gpu(job, job.cluster.workers[0])
    job.lose_head().settle()
    assert (job.status["failed"], avoided(job), "GPU" in failure(job)["message"]) == (1, [], False)


def test_an_ordinary_error_avoids_nothing():
    job = running_job()
    job.cluster.nodes["unused"] = reporting("unused")
    spoil_gpu(job, job.cluster.head)  # It uses none.
    job.end("FAILED")
    assert (job.status["failed"], avoided(job), "node" in failure(job)["message"]) == (1, [], False)


@pytest.mark.parametrize(("later", "is_blamed"), [(RECENT_SECONDS - 60, True), (RECENT_SECONDS + 60, False)])
def test_a_worker_that_was_replaced_counts_for_a_while(later, is_blamed):
    job = running_job()
    pod = job.cluster.workers[0]
    name = lose_node(job, pod)
    assert pod not in job.cluster.pods
    assert avoided(job.settle(later).end("FAILED")) == [name] * is_blamed


@pytest.mark.parametrize("fault", [silence, spoil_gpu])
@pytest.mark.parametrize("restarts", [0, 1])
def test_a_fault_that_passes_counts_only_if_ray_restarted_on_that_node(fault, restarts):
    job = running_job()
    first, pod = sorted(job.cluster.workers)
    job.cluster.edit_pod(pod, {"spec": {"nodeName": job.cluster.node_of(first)}})
    name = fault(job, first)
    job.cluster.nodes[name] = node(name)
    job.cluster.pods[pod]["status"]["containerStatuses"][0]["restartCount"] = restarts
    job.cluster.settle()
    assert avoided(job.end("FAILED")) == [name] * restarts


def test_a_pod_that_joins_the_node_meanwhile_is_no_sign_of_harm():
    job = running_job()
    older, newer = job.cluster.workers
    name = spoil_gpu(job, older)
    job.cluster.edit_pod(newer, {"spec": {"nodeName": name}})
    job.cluster.nodes[name] = node(name)
    assert stored(job.cluster.settle().cluster, NODE_FAULTS) == []


def test_a_mass_silence_and_a_pod_that_was_leaving_blame_no_node():
    job = running_job(workers=3)
    leaving = job.cluster.workers[0]
    job.cluster.terminate(leaving)
    del job.cluster.nodes[job.cluster.node_of(leaving)]
    for pod in job.cluster.settle().pods.keys() - {leaving}:
        job.cluster.silence(pod, 1)
    assert stored(job.cluster.settle().cluster, NODE_FAULTS) == []


def test_the_cluster_records_a_loss_before_it_removes_the_pod_and_heals_even_if_it_cannot():
    cluster = running_job().cluster
    name = cluster.node_of(cluster.workers[0])
    cluster.nodes[name] = node(name, taints=[{"key": "node.kubernetes.io/out-of-service"}])
    decided = cluster.plan()
    (record,) = (each for each in actions(decided, Patch) if NODE_FAULTS.key in str(each.changes))
    assert record in decided.stages[0] and not record.blocking
    assert actions(decided, Delete)[0] not in decided.stages[0]


def test_a_cluster_of_no_job_keeps_no_record():
    cluster = ClusterHarness(gpu_cluster()).settle()
    break_gpu(cluster, cluster.workers[0])
    assert stored(cluster.settle().cluster, NODE_FAULTS) == []


def test_the_job_records_the_node_before_it_counts_the_failure():
    job = running_job()
    spoil_gpu(job, job.cluster.workers[0])
    job.ray.job = {"status": "FAILED"}
    (only,) = actions(job.plan(), Patch | Delete)
    assert AVOIDED_NODES.key in only.changes["metadata"]["annotations"]


def test_earlier_nodes_stay_avoided_and_the_lists_are_bounded():
    job = running_job(workers=MOST_NODES + 2)
    first = spoil_gpu(job, job.cluster.workers[0])
    job.end("FAILED").run()
    second = spoil_gpu(job, job.cluster.workers[1])
    assert avoided(job.end("FAILED")) == [second, first]
    job.edit(backoffLimit=3).run()
    for pod in job.cluster.workers[2:]:
        spoil_gpu(job, pod)
    names = stored(job.cluster.cluster, NODE_FAULTS)
    spoil_gpu(job, job.cluster.workers[0])
    assert avoided(job.end("FAILED")) == names and len(names) == MOST_NODES
    assert sum(AVOIDED_NODES.key in str(getattr(each, "changes", "")) for each in job.writes) == 3


@pytest.mark.parametrize(
    ("text", "failed"),
    [('[{"node": "old", "why": "Copied."}]', 0), ('[{"node": "No Name", "why": ""}]', 1), ("{", 1)],
)
def test_a_copied_or_broken_record_is_ignored(text, failed):
    job = JobHarness(ray_job(annotations={AVOIDED_NODES.key: text}) | {"status": {"failed": failed}}).run()
    assert (job.phase, avoided(job)) == ("Running", [])


def test_where_karpenter_runs_the_node_is_named_and_nothing_is_promised():
    job = running_job()
    job.cluster.nodes["its"] = reporting("its", None, {KARPENTER_LABEL: "gpus"})
    name = spoil_gpu(job, job.cluster.workers[0])
    message = failure(job.end("FAILED"))["message"]
    assert (name in message, "avoids" in message, avoided(job)) == (True, False, [])


@pytest.mark.parametrize("shared", [False, True])
def test_a_bad_gpu_is_a_warning_while_the_job_runs_and_the_cause_when_it_fails(shared):
    on_shared = JobHarness(ray_job(on="demo", submissionMode="HTTPMode"), selected=gpu_cluster())
    job = on_shared.run() if shared else running_job(backoffLimit=0)
    name = spoil_gpu(job, job.cluster.workers[0])
    job.settle()
    assert (job.phase, job.ready["status"]) == ("Running", "True")
    warning = find_condition(job.status, "GpuUnhealthy")["message"]
    assert f"`kubectl taint node {name} trimtab/drain:NoSchedule`" in warning
    job.end("FAILED")
    assert (job.status["reason"], job.ready["reason"]) == ("AppFailed", "GpuUnhealthy")
    assert job.status["causes"]["Ready"]["node"] == name
    assert "It is over." in job.status["message"] and "avoids" not in job.status["message"]


@pytest.mark.parametrize(("fault", "reason"), [(spoil_gpu, "GpuUnhealthy"), (lose_node, "DeadlineExceeded")])
def test_a_job_that_hangs_until_its_deadline_names_only_a_bad_gpu(fault, reason):
    job = running_job(activeDeadlineSeconds=100)
    fault(job, job.cluster.workers[0])
    job.settle(101)
    assert (job.status["reason"], job.ready["reason"]) == ("DeadlineExceeded", reason)


@pytest.mark.parametrize(("state", "is_blamed"), [("CrashLoopBackOff", True), ("ErrImagePull", False)])
def test_a_job_that_never_starts_blames_a_bad_gpu_only_if_that_holds_it_up(state, is_blamed):
    job = starting(cluster=gpu_cluster(1), backoffLimit=1, preRunningDeadlineSeconds=100)
    cluster = job.cluster.settle()
    (pod,) = cluster.workers
    waiting = [{"name": "ray", "state": {"waiting": {"reason": state}}}]
    cluster.edit_pod(pod, {"status": {"conditions": [], "containerStatuses": waiting}})
    cluster.cluster["status"] = {}
    name = spoil_gpu(job, pod)
    assert avoided(job.settle().settle(101)) == [name] * is_blamed
    assert failure(job)["message"].count(f"on node {name}") == is_blamed


def test_a_job_that_succeeds_blames_nothing():
    job = running_job()
    spoil_gpu(job, job.cluster.workers[0])
    assert (job.end("SUCCEEDED").ready["reason"], stored(job.job, AVOIDED_NODES)) == ("Succeeded", [])
