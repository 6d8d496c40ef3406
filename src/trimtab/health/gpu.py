"""Reads the signs of a bad GPU, which other programs put on a Node or in a pod's status.

They are hints. They explain a failure and steer new pods, and nothing is deleted because of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from trimtab.health.logs import LogReader
from trimtab.health.runs import EXITS
from trimtab.health.symptoms import spec_of
from trimtab.model import Node, Pod, clean, some
from trimtab.model.pod import is_gpu
from trimtab.planning import Cause, Condition, Reason

GPU_UNHEALTHY = "GpuUnhealthy"
HYPERPOD_LABEL = "sagemaker.amazonaws.com/node-health-status"

# Plain `Unschedulable` is also what a new node has while HyperPod tests it.
_HYPERPOD_FAULTS = ("UnschedulablePendingReplacement", "UnschedulablePendingReboot")
_NVSENTINEL_WATCHES = ("Mem", "Thermal", "Pcie", "Power", "Inforom", "Sm", "Nvlink", "Mcu", "Pmu", "Driver")
_STATUS_IF_BAD = {
    "AcceleratedHardwareReady": "False",  # EKS's node monitoring agent
    "GPUMissing": "True",  # AKS's node problem detector
    "NebiusGPUError": "True",
    # NVSentinel sets a condition only for a fatal error.
    **{f"Gpu{watch}Watch": "True" for watch in _NVSENTINEL_WATCHES},
    **dict.fromkeys(("SysLogsXIDError", "SysLogsSXIDError", "SysLogsGPUFallenOff"), "True"),
}
_MONITOR_IS_DOWN = "DCGMError"
"""The reason that EKS gives when it cannot reach NVIDIA's monitor, which says nothing about the GPU."""
_NO_DEVICE_TO_GIVE = "UnexpectedAdmissionError"
_NAME_LIMIT = 100


def node_signal(node: Node) -> str:
    """How the node reports a bad GPU, such as "condition GPUMissing is True". Empty if it does not."""
    for each in node.status.conditions:
        if _STATUS_IF_BAD.get(each.type) == each.status and each.reason != _MONITOR_IS_DOWN:
            reason = clean(each.reason, _NAME_LIMIT)
            return f"condition {each.type} is {each.status}" + (f" ({reason})" if reason else "")
    value = node.metadata.labels.get(HYPERPOD_LABEL)
    return f"label {HYPERPOD_LABEL} is {value}" if value in _HYPERPOD_FAULTS else ""


def fault_of(pod: Pod, nodes: Mapping[str, Node] | None) -> Cause | None:
    """The report of a bad GPU that concerns this pod. None if it uses no GPU."""
    name = pod.spec.node_name
    if not name or not pod.uses_gpu:
        return None
    node = nodes.get(name) if nodes is not None else None
    if not (signal := _device_signal(pod) or (node_signal(node) if node else "")):
        return None
    summary = f"Pod {pod.name} uses a GPU on node {name}, which reports a bad one: {signal}."
    return Cause(Reason.GPU_UNHEALTHY, summary, advice(name), pod=pod.name, node=name, detail=signal)


def advice(node: str) -> str:
    return (
        f"Move the node's workers with `kubectl taint node {node} trimtab/drain:NoSchedule`, and have it "
        "repaired. A head moves only if you then delete its pod, which ends its drivers."
    )


def faults_of(pods: Iterable[Pod], nodes: Mapping[str, Node] | None) -> dict[str, Cause]:
    """By the pod's name."""
    return {pod.name: fault for pod in pods if (fault := fault_of(pod, nodes))}


def warning(faults: Sequence[Cause]) -> Condition | None:
    """A condition that names the first of these faults, and the nodes of the others."""
    if not faults:
        return None
    first = faults[0]
    if others := sorted({each.node for each in faults} - {first.node}):
        first = replace(first, summary=f"{first.summary} Other such nodes: {some(others)}.")
    return Condition.because(GPU_UNHEALTHY, True, first)


def may_explain(cause: Cause, pod: Pod, reader: LogReader) -> bool:
    """Whether a bad GPU could be behind this failure of the pod, and nothing else clearly is."""
    if cause.reason == Reason.POD_ENDED:
        disruption = pod.condition("DisruptionTarget")
        was_disrupted = disruption is not None and disruption.status == "True"
        return pod.status.reason in ("", _NO_DEVICE_TO_GIVE) and not was_disrupted
    if cause.reason not in (*EXITS, Reason.PROBE_FAILING):
        return False
    remedies = (each.advice for each in reader.recognisers if not each.secondary)
    has_known_remedy = bool(cause.quote) and cause.advice in remedies
    return spec_of(pod, cause.container).resources.has_gpu and not has_known_remedy


def _device_signal(pod: Pod) -> str:
    for container in pod.status.container_statuses:
        for resource in container.allocated_resources_status:
            for device in resource.resources:
                if device.health == "Unhealthy" and _is_a_gpu(resource.name, device.resource_id):
                    return f"device {clean(device.resource_id, _NAME_LIMIT)} is Unhealthy"
    return ""


def _is_a_gpu(resource: str, device_id: str) -> bool:
    """A claimed device may be of any kind. Its id begins with its driver's name, such as gpu.nvidia.com."""
    return "gpu" in device_id.partition("/")[0] if resource.startswith("claim:") else is_gpu(resource)
