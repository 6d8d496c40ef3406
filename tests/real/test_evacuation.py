"""Moving a worker of real Ray off a cordoned node."""

import pytest

from tests.support.waiting import eventually, throughout
from tests.support.workloads import HOLD_EVERY_WORKER, Job, cluster_with_workers
from trimtab.sandbox.options import DEFAULT_RAY

pytestmark = pytest.mark.slow

WHERE_NEW_TASKS_LAND = """
where = ray.remote(scheduling_strategy="SPREAD")(lambda: time.sleep(0.2) or pod())
print(*set(ray.get([where.remote() for _ in range(8)], timeout=60)))
"""


def test_the_only_worker_takes_tasks_until_its_successor_does_and_finishes_its_own(kube, operator, request):
    kube.create(cluster_with_workers(1, DEFAULT_RAY, cpus=2, annotations={"trimtab/drain-timeout": "5m"}))
    kube.wait_ready()
    ((old, pod),) = kube.workers().items()
    home = pod["spec"]["nodeName"]
    (spare,) = {"node2", "node3"} - {home}
    job = Job(kube, HOLD_EVERY_WORKER)
    job.wait_until_on([old])

    request.addfinalizer(lambda: kube.kubectl("uncordon", home, spare))
    kube.kubectl("cordon", spare, home)
    eventually(lambda: kube.condition("NodeMaintenance")["reason"] == "NoSuccessor")
    assert "unschedulable" in kube.condition("NodeMaintenance")["message"]
    assert job.run(WHERE_NEW_TASKS_LAND) == old
    assert (kube.condition()["status"], kube.status()["readyWorkerReplicas"]) == ("True", 1)

    kube.kubectl("uncordon", spare)
    (successor,) = set(kube.workers()) - {old}
    eventually(lambda: kube.condition("WorkersDraining")["status"] == "True", 120)
    eventually(lambda: job.run(WHERE_NEW_TASKS_LAND) == successor)
    throughout(lambda: old in kube.workers() and kube.condition()["status"] == "True", 2)

    assert job.finish() == {old}
    eventually(lambda: list(kube.workers()) == [successor], 30)
    eventually(lambda: not kube.condition("NodeMaintenance"))
    assert operator.log("error", "warning") == []
