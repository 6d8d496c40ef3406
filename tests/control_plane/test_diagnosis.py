"""Faults that the sandbox's kubelets cannot produce, written into pods' statuses on a real API server."""

import time

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.support.waiting import eventually, throughout
from trimtab.model.meta import timestamp

DEADLINE_SECONDS = 10
HOLD = {"annotations": {"sandbox.trimtab/hold": "true"}}
OOM = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}


def held_head(kube, groups=()):
    kube.create(ray_cluster(groups=list(groups), head={"template": template(metadata=HOLD)}))
    return eventually(lambda: next(p for p in kube.pods(node_type="head").values() if p["spec"]["nodeName"]))


def container(state, last=None, restarts=0, name="ray"):
    fixed = {"name": name, "image": "x", "imageID": "", "ready": False}
    return fixed | {"state": state, "lastState": last or {}, "restartCount": restarts}


def write(kube, pod, **status):
    kube.patch("pods", f"{pod['metadata']['name']}/status", {"status": status})


def named(kube, reason):
    began = time.monotonic()
    message = kube.wait_reason(reason, seconds=DEADLINE_SECONDS)
    print(f"\n{reason}: {time.monotonic() - began:.1f} s: {message}")
    return message


@pytest.mark.slow
def test_running_out_of_memory_outlasts_later_kills_and_a_restart_of_the_operator(kube, start_operator):
    first = start_operator()
    head = held_head(kube)
    write(kube, head, phase="Running", containerStatuses=[container(OOM)])
    message = named(kube, "OOMKilled")
    assert f"Container ray of pod {kube.head()}" in message
    first.stop()
    backing_off = container({"waiting": {"reason": "CrashLoopBackOff"}}, {"terminated": {"exitCode": 143}}, 2)
    write(kube, head, containerStatuses=[backing_off])
    start_operator()
    eventually(lambda: kube.condition("HeadPodReady")["reason"] == "CrashLoopBackOff")
    throughout(lambda: kube.condition()["message"] == message, 2)


@pytest.mark.slow
def test_a_volume_that_is_attached_elsewhere_is_found_in_events(kube, operator):
    head = held_head(kube)
    # A kubelet reports this before it waits for volumes.
    write(kube, head, containerStatuses=[container({"waiting": {"reason": "ContainerCreating"}})])
    meta = head["metadata"]
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": "attach"},
        "involvedObject": {"kind": "Pod", **{key: meta[key] for key in ("namespace", "name", "uid")}},
        "type": "Warning",
        "reason": "FailedAttachVolume",
        "message": 'Multi-Attach error for volume "pvc-1" Volume is already exclusively attached to one node',
    }
    kube.create(event)
    assert "pvc-1" in named(kube, "VolumeInUse")


def test_an_eviction_is_still_the_reason_while_the_successor_starts(kube, operator):
    head = held_head(kube)
    write(kube, head, phase="Failed", reason="Evicted", message="The node was low on resource: memory.")
    assert "low on resource: memory" in named(kube, "Evicted")
    eventually(lambda: kube.head() != head["metadata"]["name"])
    assert kube.condition()["reason"] == "Evicted"


@pytest.mark.slow
def test_a_worker_that_waits_for_a_broken_head_is_not_blamed(kube, operator):
    head = held_head(kube, [group(replicas=1, template=template(metadata=HOLD))])
    worker = next(iter(eventually(kube.workers).values()))
    for_an_hour = {"running": {"startedAt": timestamp(time.time() - 3600)}}
    write(kube, worker, initContainerStatuses=[container(for_an_hour, name="wait-gcs-ready")])
    throughout(lambda: kube.condition().get("reason") != "InitContainerStuck", 2)
    write(kube, head, containerStatuses=[container({"waiting": {"reason": "ErrImagePull"}})])
    assert kube.head() in named(kube, "ImagePullFailed")


@pytest.mark.parametrize(
    ("metadata", "condition"),
    [
        pytest.param(HOLD, "Ready", id="unready"),
        pytest.param({}, "VersionSkew", id="ready", marks=pytest.mark.slow),
    ],
)
def test_tags_that_name_different_ray_versions(kube, operator, metadata, condition):
    kube.create(ray_cluster(groups=[group(replicas=1, template=template("2.55.0", metadata=metadata))]))
    eventually(kube.workers)
    eventually(lambda: "has Ray 2.55.0, but head" in kube.condition(condition)["message"], DEADLINE_SECONDS)
    if condition != "Ready":
        kube.wait_ready()
