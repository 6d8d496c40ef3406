"""Draining workers of real Ray."""

import json
import time

import pytest

from tests.support.audit import Audit
from tests.support.waiting import eventually, throughout
from tests.support.workloads import HOLD_EVERY_WORKER, Job, cluster_with_workers
from trimtab.sandbox.options import DEFAULT_RAY

pytestmark = pytest.mark.slow

WHERE_NEW_TASKS_LAND = """
where = ray.remote(scheduling_strategy="SPREAD")(lambda: time.sleep(0.2) or pod())
print(*set(ray.get([where.remote() for _ in range(20)], timeout=60)))
"""


def wait_until_ray_is_told(kube, operator):
    eventually(lambda: kube.condition("WorkersDraining")["status"] == "True")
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
    kube.create(cluster_with_workers(2, DEFAULT_RAY, cpus=2))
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
    assert set(job.run(WHERE_NEW_TASKS_LAND).split()) == {other}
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
    assert not operator.logged("it was not drained")
