"""A tag has moved to an SDK that Numaflow cannot talk to. The containers are real, and Numaflow is not."""

import time

import pytest

from tests.support import rollouts
from tests.support.kube import is_ready
from tests.support.numaflow import RESOURCES, InBackground
from tests.support.operator import install_numaflow_family
from tests.support.rollouts import Rollout
from tests.support.stand_ins import serving
from tests.support.waiting import eventually
from trimtab.numaflow import labels


def crashes(kube, child):
    (pod,) = kube.list("pods", f"{labels.MONO_VERTEX_NAME}={child}")
    numa = next(each for each in pod["status"]["containerStatuses"] if each["name"] == "numa")
    return numa["restartCount"] + ("running" not in numa["state"] and bool(numa.get("containerID")))


def ready_pods(kube, child):
    pods = kube.list("pods", f"{labels.MONO_VERTEX_NAME}={child}")
    return [pod for pod in pods if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]]


@pytest.mark.claim("A Numaflow trial crash-loops")
def test_a_handshake_failure_is_explained_and_the_old_version_keeps_running(sandbox, kube, start_operator):
    install_numaflow_family(sandbox)
    with serving(kube, *RESOURCES), InBackground(kube):
        operator = start_operator("--workloads=numaflow")
        first = Rollout(kube, rollouts.mono_vertex("busybox:stable", pods=1, name="first"))
        rollout = Rollout(kube, rollouts.mono_vertex("busybox:1.0.0", pods=2))
        rollout.wait_settled("mv-0")
        eventually(lambda: len(ready_pods(kube, "mv-0")) == 2)
        good, _ = ready_pods(kube, "mv-0")

        rollout.change(rollouts.mono_vertex("busybox:stable", pods=2))
        eventually(lambda: len(ready_pods(kube, "mv-0")) == 1)  # The trial takes half of the pods.
        eventually(
            lambda: (
                rollout.condition("ProgressiveUpgradeSucceeded")
                or (kube.list("pods", f"{labels.MONO_VERTEX_NAME}=mv-1") and crashes(kube, "mv-1") >= 2)
            )
        )
        second_crash = time.monotonic()
        rollout.wait_for("ProgressiveUpgradeSucceeded", "Failed", seconds=15)
        print(f"failed {time.monotonic() - second_crash:.1f} s after the second crash was seen")
        eventually(lambda: not kube.list("pods", f"{labels.MONO_VERTEX_NAME}=mv-1"))
        eventually(lambda: len(ready_pods(kube, "mv-0")) == 2)
        rollout.wait_for("ProgressiveUpgradeSucceeded", "Failed")

        first.wait_for("Ready", "SdkMismatch")
        for pod, each in (("mv-1", rollout), ("first-0", first)):
            explanation = kube.trimtab("explain", f"monovertexrollout/{each.name}")
            print(explanation)
            for text in (str(each.status["conditions"]), explanation):
                assert f"Container numa of pod {pod}-mv-0-" in text
                assert '"Handshake request not received"' in text
                assert "SDK and Numaflow do not match. The log shows SDK go v0.8.0, rust 0.1.1." in text
                assert "udsink runs busybox:stable at digest sha256:" in text
            assert "hunter2" not in str(each.status)
        assert "Gracefully Exiting" in explanation
        assert kube.get("pods", good["metadata"]["name"])["status"] == good["status"]
        eventually(lambda: rollout.condition("Ready")["status"] == "True")
        assert operator.log("error") == []
