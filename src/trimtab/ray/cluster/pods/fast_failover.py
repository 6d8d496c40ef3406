"""`trimtab/failover: fast`: gives up on a silent node's workers before Kubernetes notices the silence.

It takes two independent silences: the worker answers no probe, and its node has not renewed its Lease.
Ray is then told, and its head tries the worker once more. The pod is lost when Ray no longer lists it.
Once Kubernetes marks the node unreachable, the ordinary rules in `health.loss` take over.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from trimtab.health.loss import NODE_LOSS_GRACE, NodeVerdict, is_mass_silence, tolerated_seconds
from trimtab.model import NODE, POD, Key, Node, Pod, fingerprint, some
from trimtab.planning import Cause, Reason, text_state
from trimtab.planning.plan import Recheck
from trimtab.planning.requests import HttpGet, Outcome, PodId, ReadNodeLeases, Result
from trimtab.ray.cluster.access import dashboard_of
from trimtab.ray.cluster.annotations import FAILOVER
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.pods import keepalive
from trimtab.ray.cluster.spec import WorkerGroup
from trimtab.ray.dashboard import lost_nodes, nodes
from trimtab.ray.settings import Failover

CONDITION = "FastFailover"
AVOIDED_NODES = text_state(
    "trimtab/silent-nodes", "Worker pods", "The silent nodes that a successor must not be scheduled to."
)

PROBE_SECONDS = 2
SILENCE_SECONDS = 12
"""A kubelet renews its Lease every 10 s, so in this time every live node has renewed."""
PROBES_SPAN_SECONDS = 8
"""How far apart the first and the latest failed probe must be, however old the first is."""
TELL_WITHIN_SECONDS = 30
"""A longer silence that we have not acted on was held back, as in a mass silence. The last node to return
from one looks like a lone death, so it is left to the ordinary rules."""
WATCH_SECONDS = 90
"""By this time Kubernetes has marked a dead node, so a longer silence has another cause."""
FRESH_SECONDS = 8

Member = tuple[Pod, WorkerGroup]


def judge_workers(ctx: ClusterContext) -> None:
    """Adds a verdict for each worker on a silent node that Kubernetes still takes for ready."""
    if not ctx.cluster.fast_failover or ctx.observed.nodes is None:
        return
    by_node = _workers_by_node(ctx)
    probes = {node: ctx.poll(_probe(members)) for node, members in by_node.items()}
    unheard = {node: probe for node, probe in probes.items() if probe and _is_unreachable(ctx, probe)}
    due = {node: probe for node, probe in unheard.items() if _has_lasted(ctx, probe)}
    head = _head(ctx)
    if not due or head is None or not (leases := _poll_leases(ctx)):
        return
    stalled = {node for node, overdue_at in leases.value.items() if overdue_at <= leases.at}
    if not _others_are_heard(head, leases.value, stalled) or _is_mass_silence(ctx, stalled | set(unheard)):
        return
    for node in sorted(due.keys() & stalled):
        ctx.inventory.silent_nodes.add(node)
        _judge_node(ctx, head, ctx.observed.nodes[node], by_node[node], due[node])


def remove_stranded(ctx: ClusterContext) -> None:
    """Replaces a successor that fits nowhere, once nothing is left of the reason to keep it off a node."""
    for pod in ctx.inventory.all_workers:
        avoided = pod.metadata.annotations.get(AVOIDED_NODES)
        if not avoided or pod.spec.node_name or ctx.inventory.silent_nodes & set(avoided.split(",")):
            continue
        if ctx.due_or_wake(pod.created_at + SILENCE_SECONDS) and not ctx.is_leaving(pod):
            ctx.recheck(Recheck(POD, pod.key, pod))
            ctx.remove(pod, "no node fits it, and its successor need not keep off a silent one")


def report(ctx: ClusterContext) -> None:
    """Says whether a cluster that asks for fast failover gets all of it."""
    asked = ctx.cluster.fast_failover or FAILOVER.read(ctx.subject) is Failover.FAST
    if asked and (limit := _limit(ctx)):
        ctx.report(CONDITION, limit, holds=False)
    elif asked:
        ctx.report(CONDITION, Cause(Reason.FAST_FAILOVER_ON, "A silent worker is given up in about 20 s."))


def _workers_by_node(ctx: ClusterContext) -> dict[str, list[Member]]:
    """The workers that have an address, on the nodes that Kubernetes takes for ready."""
    by_node = defaultdict(list)
    for pod, group in ctx.grouped_workers:
        if pod.status.pod_ip and not pod.ended and pod.uid not in ctx.inventory.verdicts:
            by_node[pod.spec.node_name].append((pod, group))
    return by_node


def _probe(members: Sequence[Member]) -> HttpGet:
    """Probes one worker for its whole node. Deleting it changes nothing, since it stays Terminating."""
    pod, group = min(members, key=lambda member: (member[0].created_at, member[0].name))
    return HttpGet(PodId.of(pod), group.agent_port, nodes.RAYLET_HEALTH_PATH, every=PROBE_SECONDS, quiet=True)


def _is_unreachable(ctx: ClusterContext, probe: Result) -> bool:
    """A refused connection or an error comes from a machine that is alive, so neither is silence."""
    return probe.outcome is Outcome.UNREACHABLE and ctx.now - probe.at < FRESH_SECONDS


def _has_lasted(ctx: ClusterContext, probe: Result) -> bool:
    since = _since(probe)
    long_enough = ctx.due_or_wake(since + SILENCE_SECONDS) and probe.at - since >= PROBES_SPAN_SECONDS
    return long_enough and ctx.now < since + WATCH_SECONDS


def _since(probe: Result) -> float:
    return probe.unheard_since or probe.at


def _head(ctx: ClusterContext) -> Pod | None:
    name, inventory = ctx.cluster.status.head.pod_name, ctx.inventory
    usable = (pod for pod in inventory.heads if inventory.is_alive(pod) and pod.uid not in inventory.verdicts)
    return next((pod for pod in usable if pod.name == name and pod.status.pod_ip), None)


def _poll_leases(ctx: ClusterContext) -> Result | None:
    leases = ctx.poll(ReadNodeLeases(every=PROBE_SECONDS))
    return leases if leases and leases.ok and ctx.now - leases.at < FRESH_SECONDS else None


def _others_are_heard(head: Pod, leases: Mapping[str, float], stalled: set[str]) -> bool:
    """After an outage of the API server, or with our own clock ahead, every Lease looks stalled."""
    return head.spec.node_name in leases and head.spec.node_name not in stalled


def _is_mass_silence(ctx: ClusterContext, silent: set[str]) -> bool:
    known = ctx.observed.nodes or {}
    return is_mass_silence(len(silent & known.keys()), len(known))


def _judge_node(ctx: ClusterContext, head: Pod, node: Node, members: Sequence[Member], probe: Result) -> None:
    pods = [pod for pod, group in members if not _is_tolerated(group)]
    dashboard = dashboard_of(ctx.cluster, head)
    running = [pod for pod in pods if not pod.terminating]
    listing = ctx.poll(dashboard.alive_nodes(every=1)) if running else None
    for pod in pods:
        lost = pod.terminating or _has_left_ray(ctx, head, pod, listing)
        ctx.inventory.verdicts[pod.uid] = _verdict(pod, node, lost)
    names = [pod.name for pod in running if not ctx.inventory.is_lost(pod)]
    if names and _is_recent(ctx, probe):
        job = f"trimtab-lost-{fingerprint(node.name, _since(probe), *names)}"
        why = f"Ray is to give up pod {some(names)} on the silent node {node.name}"
        ctx.drain_jobs.append(dashboard.submit(lost_nodes.job(job, names), why))


def _is_tolerated(group: WorkerGroup) -> bool:
    return tolerated_seconds(group.template.spec.tolerations) > 0


def _is_recent(ctx: ClusterContext, probe: Result) -> bool:
    return ctx.now < _since(probe) + TELL_WITHIN_SECONDS


def _has_left_ray(ctx: ClusterContext, head: Pod, pod: Pod, listing: Result | None) -> bool:
    if listing is None or not listing.ok or ctx.now - listing.at >= FRESH_SECONDS:
        return False
    # Where Ray's nodes go by other addresses, the head is not listed either, and absence means nothing.
    return head.status.pod_ip in listing.value and pod.status.pod_ip not in listing.value


def _verdict(pod: Pod, node: Node, lost: bool) -> NodeVerdict:
    summary = f"Pod {pod.name} does not answer, and its node {node.name} has stopped renewing its Lease."
    cause = Cause(Reason.NODE_LOST, summary, pod=pod.name, node=node.name)
    if not lost:
        summary += " It is kept until Ray has given it up."
        cause = replace(cause, reason=Reason.NODE_UNREACHABLE, summary=summary, advice="Check that node.")
    return NodeVerdict(lost, cause, Recheck(NODE, Key("", node.name), node))


def _limit(ctx: ClusterContext) -> Cause | None:
    """The first thing that keeps the cluster from failing over fast."""
    if not ctx.cluster.fast_failover:
        summary = f"The annotation {NODE_LOSS_GRACE.key} asks to wait for a node, and that wins."
        return _limited(summary, "Remove one of the two annotations.")
    rights = ctx.poll(ReadNodeLeases(limit=1))
    if ctx.observed.nodes is None or (rights and rights.has_failed_for(SILENCE_SECONDS)):
        summary = "The operator cannot read Nodes and their Leases."
        return _limited(summary, "Grant it the cluster-wide rights that `trimtab manifests` prints.")
    head = _head(ctx)
    return _limit_of_pods(ctx, head) if head else None


def _limit_of_pods(ctx: ClusterContext, head: Pod) -> Cause | None:
    advice = "Let the operator reach the pods' dashboard and agent ports, and read the cluster's token."
    check = replace(dashboard_of(ctx.cluster, head).session(WATCH_SECONDS / 3), quiet=True)
    if head.ready and (reply := ctx.poll(check)) and reply.has_failed_for(SILENCE_SECONDS):
        return _limited(
            f"Ray cannot be told of a death: its dashboard gave no answer ({reply.error}).", advice
        )
    for members in _workers_by_node(ctx).values():
        request = _probe(members)
        probe = ctx.observed.results.get(request)
        if probe and probe.outcome is Outcome.UNREACHABLE and probe.has_failed_for(WATCH_SECONDS):
            return _limited(f"The operator cannot reach pod {request.pod.key.name} to probe it.", advice)
    running, wanted = keepalive.of_pod(head, ctx.cluster), keepalive.wanted(ctx.cluster)
    if wanted.period_ms and (not running.period_ms or running.timeout_ms != wanted.timeout_ms):
        summary = "The pods were started without it, so a task on a dead node is noticed as late as before."
        return _limited(summary, "Restart the cluster when no work runs: suspend it, and resume it.")
    return None


def _limited(summary: str, advice: str) -> Cause:
    return Cause(Reason.FAST_FAILOVER_LIMITED, summary, advice)
