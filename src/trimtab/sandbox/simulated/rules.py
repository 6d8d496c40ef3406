"""What a scheduler and a kubelet would decide and report, as pure functions."""

import hashlib
import re
from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Any

from trimtab.sandbox.simulated.views import Container, Node, Pod

Json = dict[str, Any]

_CAPACITY = {"cpu": "100000", "memory": "1000Ti", "ephemeral-storage": "1000Ti", "pods": "100000"}
_POD_CONDITIONS = ("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")


class Step(Enum):
    BIND = auto()
    START = auto()
    REMOVE = auto()


def next_step(pod: Pod, *, started: bool) -> Step | None:
    if pod.metadata.deletion_timestamp:
        # With no grace left, only a finalizer keeps the pod, and that is not a kubelet's business.
        return Step.REMOVE if pod.metadata.deletion_grace_period_seconds else None
    if started or pod.status.phase != "Pending":
        return None
    if not pod.spec.node_name:
        return None if pod.spec.scheduling_gates else Step.BIND
    return None if pod.metadata.annotations.hold == "true" else Step.START


def fits(pod: Pod, node: Node) -> bool:
    return (
        node.readiness == "True"
        and not node.spec.unschedulable
        and (pod.spec.node_selector or {}).items() <= node.metadata.labels.items()
        and all(
            taint.effect == "PreferNoSchedule" or any(each.tolerates(taint) for each in pod.spec.tolerations)
            for taint in node.spec.taints
        )
    )


def heartbeat_seconds(controller_manager_flags: Sequence[str]) -> float:
    """A kubelet's 10 s, or less where a shortened grace period would otherwise run out between beats."""
    graces = re.findall(r"--node-monitor-grace-period[= ]([\d.]+)s\b", " ".join(controller_manager_flags))
    return min(10, float(graces[-1]) / 4) if graces else 10


def new_node(name: str, address: str, now: datetime) -> Json:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    status = {
        "capacity": _CAPACITY,
        "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
        "nodeInfo": {"operatingSystem": "linux", "architecture": "amd64", "kubeletVersion": "simulated"},
    }
    return {"metadata": {"name": name, "labels": labels}, "status": status | healthy_node(now)}


def healthy_node(now: datetime) -> Json:
    times = {"lastHeartbeatTime": _seconds(now), "lastTransitionTime": _seconds(now)}
    conditions = (
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
        ("Ready", "True", "KubeletReady"),
    )
    return {
        "conditions": [
            {"type": kind, "status": status, "reason": why, **times} for kind, status, why in conditions
        ]
    }


def lease(node: Node, now: datetime) -> Json:
    name = node.metadata.name
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.metadata.uid}
    renewed = now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renewed},
    }


def running_pod(pod: Pod, address: str, host_address: str, now: datetime) -> Json:
    time = _seconds(now)
    inits = pod.spec.init_containers
    return {
        "phase": "Running",
        "startTime": time,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "hostIP": host_address,
        "hostIPs": [{"ip": host_address}],
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": time} for kind in _POD_CONDITIONS
        ],
        "initContainerStatuses": [
            _container(each, time, runs=each.restart_policy == "Always") for each in inits
        ],
        "containerStatuses": [_container(each, time, runs=True) for each in pod.spec.containers],
    }


def ready_again(now: datetime) -> Json:
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": _seconds(now)}
    return {"conditions": [ready | {"reason": None, "message": None}]}


def unschedulable(node_count: int, now: datetime) -> Json:
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": f"0/{node_count} nodes are available: none is ready, uncordoned and a match for the "
        "pod's node selector and tolerations.",
        "lastTransitionTime": _seconds(now),
    }
    return {"conditions": [condition]}


def _container(container: Container, time: str, *, runs: bool) -> Json:
    repository, _, digest = container.image.partition("@")
    if ":" in repository.rpartition("/")[2]:
        repository = repository.rpartition(":")[0]
    digest = digest or f"sha256:{hashlib.sha256(container.image.encode()).hexdigest()}"
    completed = {"exitCode": 0, "reason": "Completed", "startedAt": time, "finishedAt": time}
    return {
        "name": container.name,
        "image": container.image,
        "imageID": f"{repository}@{digest}",
        "ready": True,
        "started": runs,
        "restartCount": 0,
        "state": {"running": {"startedAt": time}} if runs else {"terminated": completed},
    }


def _seconds(now: datetime) -> str:
    return now.strftime("%Y-%m-%dT%H:%M:%SZ")
