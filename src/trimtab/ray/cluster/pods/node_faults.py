"""Records on a job's cluster which nodes have failed its pods.

A driver may fail long after a worker has been replaced. By then only this record can name the node.
"""

from collections import defaultdict
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from trimtab.health import gpu
from trimtab.model import Part, Pod, View, clean, fingerprint
from trimtab.planning import Annotation, Cause, Reason, json_state
from trimtab.planning.plan import Patch
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.cluster.annotations import Moment
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.pods.inventory import restarts
from trimtab.ray.cluster.pods.placement import MOST_NODES, WHY_LIMIT, NodeName, Why

RECENT_SECONDS = 3600
"""For how long a fault may still end a job. PyTorch waits up to 30 minutes for a peer that has died."""


class NodeFault(Part, frozen=True):
    node: NodeName
    pod: NodeName
    newest: Moment
    """When the newest of the cluster's pods on the node was made, as of the start of the fault."""
    runs: Annotated[str, Meta(max_length=64)]
    """A digest of those pods and their restart counts. While it is the same, the fault has cost nothing."""
    bad_gpu: bool
    """Otherwise the node was lost."""
    why: Why
    until: Moment | None = None
    """None while the fault lasts under a pod."""


NODE_FAULTS: Annotation[tuple[NodeFault, ...]] = json_state(
    "trimtab/node-faults",
    Annotated[tuple[NodeFault, ...], Meta(max_length=MOST_NODES)],
    (),
    "RayCluster",
    "On a job's cluster: the nodes that were lost under its pods, or reported a bad GPU.",
)


def recent(cluster: View, now: float) -> list[NodeFault]:
    """The faults that last, and then those that ended not long ago."""
    faults = NODE_FAULTS.read(cluster)
    return [each for each in faults if each.until is None or now < each.until + RECENT_SECONDS]


def record(ctx: ClusterContext) -> None:
    """Brings the record up to date before any pod is removed. If that fails, the healing goes on."""
    owner = ctx.subject.controller
    if owner is None or owner.kind != RAY_JOB.kind:
        return
    stored, pods = recent(ctx.subject, ctx.now), [pod for pod in ctx.inventory.pods if not pod.terminating]
    present = _present(ctx, pods)
    lasting, over = [], []
    for fault in stored:
        if (fault.node, fault.bad_gpu) in present:
            if fault.until is None:
                lasting.append(fault)
                del present[fault.node, fault.bad_gpu]
        elif fault.until is not None:
            over.append(fault)
        elif _runs(pods, fault.node, fault.newest) != fault.runs:
            over.insert(0, replace(fault, until=float(int(ctx.now))))
    wanted = [*lasting, *present.values(), *over][:MOST_NODES]
    if wanted != stored:
        changes = {"metadata": {"annotations": NODE_FAULTS.encode(ctx.subject, tuple(wanted) or None)}}
        # With a retry key of its own, its failure holds up no other write to the cluster.
        ctx.intent.append(
            Patch(
                resource=RAY_CLUSTER,
                target=ctx.subject,
                changes=changes,
                why="",
                retry_key=NODE_FAULTS.key,
                blocking=False,
            )
        )


def _present(ctx: ClusterContext, pods: list[Pod]) -> dict[tuple[str, bool], NodeFault]:
    """One fault for each node and kind. It names the head if that is among the pods."""
    by_node: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        by_node[pod.spec.node_name].append(pod)
    found = {}
    for pod in pods:
        if cause := _loss(ctx, pod) or gpu.fault_of(pod, ctx.observed.nodes):
            node, bad_gpu = pod.spec.node_name, cause.reason is Reason.GPU_UNHEALTHY
            if (node, bad_gpu) not in found:
                newest = max(each.created_at for each in by_node[node])
                runs, why = _runs(by_node[node], node, newest), clean(cause.summary, WHY_LIMIT)
                found[node, bad_gpu] = NodeFault(node, pod.name, newest, runs, bad_gpu, why)
    return found


def _loss(ctx: ClusterContext, pod: Pod) -> Cause | None:
    """A silent node counts before its pod is given up, since Ray may give up on it sooner than we do."""
    verdict = ctx.inventory.verdicts.get(pod.uid)
    if verdict is None or verdict.cause.reason is Reason.MOST_NODES_UNREACHABLE:
        return None
    summary = f"Pod {pod.name} was on node {pod.spec.node_name}, which became unreachable."
    return verdict.cause if verdict.proven else Cause(Reason.NODE_LOST, summary)


def _runs(pods: list[Pod], node: str, newest: float) -> str:
    there = (pod for pod in pods if pod.spec.node_name == node and pod.created_at <= newest)
    return fingerprint(sorted((pod.name, restarts(pod)) for pod in there if not pod.ended))
