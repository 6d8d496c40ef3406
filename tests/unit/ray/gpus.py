"""Pods that ask for a GPU, and nodes that report a bad one."""

import msgspec

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import merged, node, view
from trimtab.model import Node

XID = {"type": "AcceleratedHardwareReady", "status": "False", "reason": "NvidiaXID79Error"}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def gpu_cluster(replicas=2, resources=None, **spec):
    container = {"resources": resources or {"limits": {"nvidia.com/gpu": "1"}}}
    return ray_cluster(groups=[group(replicas=replicas, template=template(container=container, **spec))])


def reporting(name, condition=XID, labels=None, **spec):
    body = msgspec.to_builtins(node(name, **spec))
    conditions = [*body["status"]["conditions"], *([condition] if condition else [])]
    return view(
        merged(body, {"metadata": {"labels": labels or {}}, "status": {"conditions": conditions}}), Node
    )


def break_gpu(cluster, pod):
    """Returns the name of the pod's node."""
    name = cluster.node_of(pod)
    cluster.nodes[name] = reporting(name)
    return name


def avoided_by(pod):
    preferences = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(PREFERRED, ())
    return [each["values"][0] for term in preferences for each in term["preference"].get("matchFields", ())]
