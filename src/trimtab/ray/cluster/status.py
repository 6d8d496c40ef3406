"""A RayCluster's status. Its fields keep KubeRay's meanings, and ours are added as conditions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from trimtab.model import quantity
from trimtab.model.core import SERVICE
from trimtab.model.meta import Json, timestamp
from trimtab.model.pod import Pod
from trimtab.planning import conditions
from trimtab.planning.cause import Cause
from trimtab.planning.observed import PAUSE, Observed
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, Condition
from trimtab.ray.api.cluster import MAX_INT32
from trimtab.ray.cluster import readiness, suspension
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.head import one_head
from trimtab.ray.cluster.pods import command
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.cluster.suspension import Phase

_REPLICA_FAILURES = {
    f"FailedTo{verb}{noun}": f"Failed{verb}{noun}"
    for verb in ("Create", "Delete")
    for noun in ("HeadPod", "WorkerPod")
}


def build(ctx: ClusterContext, phase: Phase) -> Json:
    stored, now = ctx.cluster.subject.stored_status(), ctx.observed.now
    ready = readiness.ready_condition(ctx)
    desired = _desired(ctx.cluster)
    all_ready = (
        ctx.head is not None
        and len(ctx.workers) >= desired["desiredWorkerReplicas"]
        and all(pod.ready for pod in (ctx.head, *ctx.workers))
    )
    status = desired | _addresses(ctx)
    status["readyWorkerReplicas"] = sum(pod.ready for pod in ctx.workers)
    status["availableWorkerReplicas"] = sum(pod.status.phase == "Running" for pod in ctx.workers)
    state = "suspended" if phase is Phase.SUSPENDED else "ready" if all_ready else stored.get("state")
    if state:
        entered = {state: timestamp(now)} if state != stored.get("state") else {}
        status |= {"state": state, "stateTransitionTimes": stored.get("stateTransitionTimes", {}) | entered}
    provisioned = phase is not Phase.SUSPENDED and (
        all_ready or conditions.holds(stored, one_head.PROVISIONED)
    )
    facts = [
        ready,
        _head_ready(ctx.head),
        _provisioned(provisioned),
        *suspension.conditions_for(phase),
        *_replica_failure(ctx),
        *ctx.conditions,
    ]
    return _finish(ctx.observed, status, facts)


def with_cause(observed: Observed, cause: Cause) -> Json:
    """The stored status, with only Ready changed. For when there is no spec to derive the rest from."""
    stored = observed.subject.stored_status()
    others = [each for each in conditions.stored_in(stored) if each.type not in (READY, PAUSE.reason)]
    return _finish(observed, stored, [Condition.because(READY, False, cause), *others])


def is_urgent(stored: Json, status: Json) -> bool:
    """Whether clients are waiting for this change, or the next head's name depends on it."""

    def gist(status: Json) -> tuple[object, ...]:
        head_name = (status.get("head") or {}).get("podName")
        return (
            head_name,
            status.get("state"),
            status.get("observedGeneration"),
            conditions.holds(status, READY),
        )

    return gist(stored) != gist(status)


def is_starting(status: Json) -> bool:
    return (conditions.find(status, READY) or {}).get("reason") == Reason.PODS_STARTING


def _finish(observed: Observed, status: Json, facts: Sequence[Condition]) -> Json:
    stored, generation = observed.subject.stored_status(), observed.subject.metadata.generation
    if observed.paused:
        facts = [*facts, Condition.because(PAUSE.reason, True, PAUSE)]
    status = status | {
        "observedGeneration": generation,
        "conditions": conditions.render(facts, stored, generation, observed.now),
        "lastUpdateTime": stored.get("lastUpdateTime"),
    }
    return status if status == stored else status | {"lastUpdateTime": timestamp(observed.now)}


def _desired(cluster: Cluster) -> Json:
    active = [group for group in cluster.workers if not group.spec.suspend]
    totals: dict[str, Decimal] = defaultdict(Decimal)
    for group, pods in [(cluster.head, 1), *((group, group.replicas * group.hosts) for group in active)]:
        for container in group.template.spec.containers:
            for name, amount in (container.resources.limits | container.resources.requests).items():
                totals["gpu" if command.is_gpu(name) else name] += quantity.parse(amount) * pods
    counts = {
        "desiredWorkerReplicas": sum(group.replicas * group.hosts for group in active),
        "minWorkerReplicas": sum(group.spec.min_replicas * group.hosts for group in active),
        "maxWorkerReplicas": sum(group.spec.max_replicas * group.hosts for group in active),
    }
    sums = {"desiredCPU": "cpu", "desiredMemory": "memory", "desiredGPU": "gpu", "desiredTPU": command.TPU}
    return {field: min(count, MAX_INT32) for field, count in counts.items()} | {
        field: quantity.render(totals[name]) for field, name in sums.items()
    }


def _addresses(ctx: ClusterContext) -> Json:
    pod_ip = ctx.head.status.pod_ip if ctx.head else ""
    # A finished head stays on record until the lineage has moved past it.
    info = {"podName": ctx.head.name if ctx.head else one_head.recorded_head(ctx), "podIP": pod_ip}
    addresses: Json = {}
    for service in ctx.observed.owned(SERVICE):
        if service.name == ctx.cluster.head_service_name:
            ip = service.spec.cluster_ip
            info |= {"serviceName": service.name, "serviceIP": pod_ip if ip == "None" else ip}
            ports = service.spec.ports
            addresses["endpoints"] = {p.name: str(p.node_port or p.target_port or p.port) for p in ports}
    return addresses | {"head": {field: value for field, value in info.items() if value}}


def _head_ready(pod: Pod | None) -> Condition:
    if pod is None:
        return Condition("HeadPodReady", False, Reason.HEAD_POD_NOT_FOUND, "There is no head pod.")
    if pod.ready:
        return Condition("HeadPodReady", True, Reason.HEAD_POD_RUNNING_AND_READY)
    for container in pod.status.container_statuses:
        trouble = container.state.waiting or container.state.terminated
        if trouble and trouble.reason.isalnum():
            return Condition(
                "HeadPodReady", False, trouble.reason, f"Container {container.name} is not running."
            )
    own = pod.condition("Ready")
    return Condition("HeadPodReady", False, own.reason if own and own.reason.isalnum() else Reason.UNKNOWN)


def _provisioned(provisioned: bool) -> Condition:
    if provisioned:
        return Condition(
            one_head.PROVISIONED,
            True,
            Reason.ALL_POD_RUNNING_AND_READY_FIRST_TIME,
            "Every pod has been ready.",
        )
    return Condition(
        one_head.PROVISIONED, False, Reason.RAY_CLUSTER_PODS_PROVISIONING, "Not every pod has been ready yet."
    )


def _replica_failure(ctx: ClusterContext) -> Iterator[Condition]:
    for setback in readiness.failed_writes(ctx):
        if setback.event in _REPLICA_FAILURES:
            yield Condition("ReplicaFailure", True, _REPLICA_FAILURES[setback.event], setback.cause.summary)
            return
