"""Rolling updates under a running Ray job."""

import pytest

from tests.support.kube import is_ready
from tests.support.waiting import eventually, throughout
from tests.support.workloads import STREAM_OF_TASKS, Job, cluster_with_workers
from trimtab.sandbox.options import DEFAULT_RAY

pytestmark = pytest.mark.slow

AUTOSCALED = {
    "enableInTreeAutoscaling": True,
    "autoscalerOptions": {"version": "v2", "idleTimeoutSeconds": 600},
    "group_fields": {"maxReplicas": 2},
}


def set_image(kube, image):
    kube.edit("workerGroupSpecs/0/template/spec/containers/0/image", image)


def ready_images(kube):
    return [pod["spec"]["containers"][0]["image"] for pod in kube.workers().values() if is_ready(pod)]


@pytest.mark.parametrize("options", [{}, AUTOSCALED], ids=["fixed", "autoscaled"])
def test_a_bad_image_halts_a_roll_and_a_good_one_completes_it_without_losing_a_task(kube, operator, options):
    annotations = {"trimtab/update-strategy": "Rolling"}
    kube.create(cluster_with_workers(2, DEFAULT_RAY, annotations=annotations, **options))
    kube.wait_ready()
    head, before = kube.head(), set(kube.workers())
    job = Job(kube, STREAM_OF_TASKS)
    job.wait_until_on(before)

    set_image(kube, "rayproject/ray:no-such-tag")
    eventually(lambda: kube.condition("PodsUpToDate")["reason"] == "UpdateHalted", 60)
    assert "no-such-tag" in kube.condition("PodsUpToDate")["message"]
    throughout(lambda: len(before & set(kube.workers())) == 1, 8)

    good = f"rayproject/ray:{DEFAULT_RAY}-py311"
    set_image(kube, good)

    def completed():
        if not (images := ready_images(kube)):
            pytest.fail("no worker was ready")
        return images == [good, good]

    eventually(completed, 150, every=0.5)
    eventually(lambda: kube.condition("PodsUpToDate")["status"] == "True")
    job.wait_until_on(kube.workers())
    assert job.finish() >= before | set(kube.workers())
    assert kube.head() == head
    assert not operator.logged("it was not drained")
    assert not operator.logged("its time to drain is up")
