"""Draining workers of real Ray."""

import json
import time

import pytest

from tests.support.audit import Audit
from tests.support.stand_ins import CertManager, serving
from tests.support.waiting import eventually, throughout
from tests.support.workloads import HOLD_EVERY_WORKER, Job, cluster_with_workers
from trimtab.ray.cluster.features.tls import CERTIFICATE, ISSUER
from trimtab.sandbox.options import DEFAULT_RAY

pytestmark = pytest.mark.slow

WHERE_NEW_TASKS_LAND = """
where = ray.remote(scheduling_strategy="SPREAD")(lambda: time.sleep(0.2) or pod())
print(*set(ray.get([where.remote() for _ in range(20)], timeout=60)))
"""


def wait_until_ray_is_told(kube, operator):
    eventually(lambda: kube.condition("WorkersDraining")["status"] == "True", 120)
    eventually(lambda: operator.logged("Ray is to drain demo-small"))
    (order,) = filter(None, map(order_on, kube.workers().values()))
    command = ("exec", kube.head(), "-c", "ray", "--", "ray", "job", "status", order["job"])
    eventually(lambda: "succeeded" in kube.kubectl(*command), 60, every=1)


def order_on(pod):
    return json.loads(pod["metadata"]["annotations"].get("trimtab/drain", "null"))


def test_a_cordoned_worker_gets_no_new_task_and_finishes_its_own_across_an_operator_crash(
    sandbox, kube, start_operator, request
):
    first = start_operator("--enable-leader-election=false")
    kube.create(cluster_with_workers(2, DEFAULT_RAY, cpus=2, annotations={"trimtab/drain-timeout": "5m"}))
    kube.wait_ready()
    (victim, pod), (other, its) = kube.workers().items()
    node = pod["spec"]["nodeName"]
    assert node != its["spec"]["nodeName"]
    job = Job(kube, HOLD_EVERY_WORKER)
    job.wait_until_on([victim, other])
    assert set(job.run(WHERE_NEW_TASKS_LAND).split()) == {victim, other}

    request.addfinalizer(lambda: kube.kubectl("uncordon", node))
    kube.kubectl("cordon", node)
    wait_until_ray_is_told(kube, first)
    first.kill()
    second = start_operator("--enable-leader-election=false")
    assert len(kube.workers()) == 3  # The successor came first.
    assert victim not in job.run(WHERE_NEW_TASKS_LAND).split()
    throughout(lambda: victim in kube.workers(), 3)
    assert not second.logged("Ray is to drain")

    assert job.finish() == {victim, other}
    eventually(lambda: victim not in kube.workers() and len(kube.workers()) == 2, 15)
    eventually(lambda: not kube.condition("WorkersDraining"))

    # With nothing running in the cluster, there is nothing to tell Ray.
    audit, began = Audit(sandbox), time.monotonic()
    kube.scale(0)
    eventually(lambda: not kube.workers(), 5)
    print(f"Idle workers of an idle cluster went in {time.monotonic() - began:.1f} s")
    assert audit.matching("patch", "pods") == []
    assert second.log("error", "warning") == []


@pytest.mark.parametrize("ray", ["2.46.0", "2.55.0"])
def test_an_idle_worker_goes_before_the_deadline_and_a_stuck_one_at_it(kube, operator, ray):
    kube.create(cluster_with_workers(1, ray, annotations={"trimtab/drain-timeout": "30s"}))
    kube.wait_ready()
    (stuck,) = kube.workers()
    Job(kube, HOLD_EVERY_WORKER).wait_until_on([stuck])
    kube.scale(2)
    kube.wait_ready()

    began = time.time()
    kube.scale(0)
    eventually(lambda: list(kube.workers()) == [stuck], 20)
    print(f"An idle worker of a busy cluster went in {time.time() - began:.1f} s")
    eventually(lambda: not kube.workers(), 35)
    assert time.time() - began > 29
    assert len(operator.logged("its time to drain is up")) == 1
    assert kube.list("jobs") == []


def with_token_from_a_file(kube, cluster):
    kube.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "stringData": {"token": "s3cret"}}
    )
    variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": "/var/run/own/token"}
    for group in (cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]):
        spec = group["template"]["spec"]
        spec["volumes"] = [{"name": "own", "secret": {"secretName": "own"}}]
        spec["containers"][0] |= {
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            "volumeMounts": [{"name": "own", "mountPath": "/var/run/own"}],
        }


def with_kubernetes_tokens(kube, cluster):
    """Ray's pods get the rights that Ray's manual asks for, and the operator gets none of them."""
    cluster["spec"]["authOptions"] = {"mode": "token", "enableK8sTokenAuth": True}
    for group in (cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]):
        group["template"]["spec"]["serviceAccountName"] = "ray"
    account = f"--serviceaccount={kube.namespace}:ray"
    kube.kubectl("create", "serviceaccount", "ray")
    kube.kubectl(
        "create", "clusterrolebinding", kube.namespace, "--clusterrole=system:auth-delegator", account
    )
    rule = {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "verbs": ["ray:write", "ray-user"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "ray"}}
    kube.create(role | {"rules": [rule]})
    kube.kubectl("create", "rolebinding", "ray", "--role=ray", account)


def with_tls_and_no_dashboard(kube, cluster):
    cluster["spec"]["tlsOptions"] = {"enabled": True}
    cluster["spec"]["headGroupSpec"]["rayStartParams"]["include-dashboard"] = "false"


@pytest.mark.parametrize(
    "secure", [with_token_from_a_file, with_kubernetes_tokens, with_tls_and_no_dashboard]
)
def test_a_job_drains_where_the_operator_cannot_use_the_dashboard(kube, start_operator, secure):
    cluster = cluster_with_workers(1, DEFAULT_RAY, cpus=2)
    secure(kube, cluster)
    with serving(kube, ISSUER, CERTIFICATE), CertManager(kube):
        operator = start_operator()
        kube.create(cluster)
        kube.wait_ready(seconds=150)
        (victim,) = kube.workers()
        job = Job(kube, HOLD_EVERY_WORKER)
        job.wait_until_on([victim])

        began = time.monotonic()
        kube.scale(0)
        eventually(lambda: any(each["status"].get("succeeded") for each in kube.list("jobs")), 60)
        print(f"The Job had told Ray after {time.monotonic() - began:.1f} s")
        job.run("assert len(ray._private.state.state.get_draining_nodes()) == 1")
        throughout(lambda: list(kube.workers()) == [victim], 6)
        assert len(kube.list("jobs")) == 2
        assert kube.condition("WorkersDraining")["reason"] == "Draining"

        job.finish()
        began = time.monotonic()
        eventually(lambda: not kube.workers() and not kube.list("jobs"), 30)
        print(f"The worker went {time.monotonic() - began:.1f} s after its task")
        assert not operator.logged("its time to drain is up")
        assert operator.log("error", "warning") == []
