"""What a scheduler and a kubelet would decide and report, as pure functions."""

import hashlib
import re
from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto

from trimtab.model import Container, Json, timestamp
from trimtab.ray.cluster.annotations import DRAINS_LABEL
from trimtab.sandbox.inside.simulated.views import Node, Pod

_CAPACITY = {"cpu": "100000", "memory": "1000Ti", "ephemeral-storage": "1000Ti", "pods": "100000"}
_POD_CONDITIONS = ("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")
_HEALTHY = (
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
    ("Ready", "True", "KubeletReady"),
)


class Step(Enum):
    BIND = auto()
    START = auto()
    REMOVE = auto()


def next_step(pod: Pod, *, started: bool) -> Step | None:
    if pod.terminating:
        # With no grace left, only a finalizer keeps the pod, and a kubelet does not remove those.
        return Step.REMOVE if pod.metadata.deletion_grace_period_seconds else None
    if started or pod.status.phase != "Pending":
        return None
    if not pod.spec.node_name:
        return None if pod.spec.scheduling_gates else Step.BIND
    return None if pod.metadata.annotations.get("sandbox.trimtab/hold") == "true" else Step.START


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
    """The time between heartbeats: a kubelet's 10 s, or less if the grace period has been shortened."""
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
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp(now.timestamp()))
    conditions = [{"type": kind, "status": status, "reason": why, **times} for kind, status, why in _HEALTHY]
    return {"conditions": conditions}


def lease(node: Node, now: datetime) -> Json:
    name = node.name
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node.uid}
    renewed = now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": renewed},
    }


def running_pod(pod: Pod, address: str, host_address: str, now: datetime) -> Json:
    time = timestamp(now.timestamp())
    # No Ray runs here, so a Job that drains workers has nothing to wait for.
    runs = DRAINS_LABEL not in pod.metadata.labels
    conditions = [{"type": kind, "status": str(runs), "lastTransitionTime": time} for kind in _POD_CONDITIONS]
    inits = [
        _container(c, time, runs=runs and c.restart_policy == "Always") for c in pod.spec.init_containers
    ]
    return {
        "phase": "Running" if runs else "Succeeded",
        "startTime": time,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "hostIP": host_address,
        "hostIPs": [{"ip": host_address}],
        "conditions": conditions,
        "initContainerStatuses": inits,
        "containerStatuses": [_container(each, time, runs=runs) for each in pod.spec.containers],
    }


def ready_again(now: datetime) -> Json:
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp(now.timestamp())}
    return {"conditions": [ready | {"reason": None, "message": None}]}


def unschedulable(node_count: int, now: datetime) -> Json:
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": f"0/{node_count} nodes are available: none is ready, uncordoned and a match for the "
        "pod's node selector and tolerations.",
        "lastTransitionTime": timestamp(now.timestamp()),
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
