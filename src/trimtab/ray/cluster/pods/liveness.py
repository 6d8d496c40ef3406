"""Asks Ray whether a pod on a silent node is alive: a stopped kubelet does not stop its containers.

The pod is alive if its own agent replies, or if the head lists it. When neither does, a probe of a pod on a
healthy node (the control) shows whether the fault is the pod's or our own network's.
"""

from trimtab.health.loss import Liveness
from trimtab.model import Pod
from trimtab.planning.requests import HttpGet, Outcome, PodId, Result
from trimtab.ray import labels
from trimtab.ray.cluster.access import dashboard_of
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.spec import AGENT_PORT, Group
from trimtab.ray.dashboard import nodes

POLL_SECONDS = 2
UNHEARD_SECONDS = 6
"""How long probes must go unanswered, so that one lost packet does not count."""
FRESH_SECONDS = 30

_LISTENS = (Outcome.ANSWERED, Outcome.FAILED)


class LivenessCheck:
    def __init__(self, ctx: ClusterContext, head: Pod | None, control: Pod | None) -> None:
        self._ctx, self._head = ctx, head
        self._workers = {group.name: group for group in ctx.cluster.workers}
        self._control = self._probe(control) if control else None
        self._node_list = None
        if head is not None and head.status.pod_ip:
            self._node_list = dashboard_of(ctx.cluster, head).alive_nodes(POLL_SECONDS)

    def group_of(self, pod: Pod) -> Group | None:
        is_worker = labels.node_type(pod) == labels.WORKER
        return self._workers.get(labels.group(pod)) if is_worker else self._ctx.cluster.head

    def poll(self, pod: Pod) -> None:
        """Starts, or keeps up, the reads that `liveness` goes by."""
        if pod.status.pod_ip:
            for request in filter(None, (self._probe(pod), self._node_list, self._control)):
                self._ctx.poll(request)

    def liveness(self, pod: Pod) -> Liveness:
        if not pod.status.pod_ip:
            return Liveness.DEAD
        probe, node_list = self._recent(self._probe(pod)), self._recent(self._node_list)
        if (probe and probe.outcome in _LISTENS) or (node_list and self._shows_alive(node_list, pod)):
            return Liveness.ALIVE
        if probe is None or probe.unheard_since is None or (self._node_list and node_list is None):
            return Liveness.PENDING
        if probe.at - probe.unheard_since < UNHEARD_SECONDS:
            return Liveness.PENDING
        return Liveness.DEAD if node_list and node_list.ok else self._compare_with_control(probe)

    def _shows_alive(self, node_list: Result, pod: Pod) -> bool:
        if pod is self._head:
            return node_list.outcome in _LISTENS
        return node_list.ok and pod.status.pod_ip in node_list.value

    def _compare_with_control(self, probe: Result) -> Liveness:
        if self._control is None:
            policy = self._ctx.cluster.spec.network_policy
            isolated = policy is not None and policy.mode != "DenyAllEgress"
            return Liveness.UNOBTAINABLE if isolated else Liveness.DEAD
        control = self._recent(self._control)
        if control is None or control.outcome is Outcome.NOT_SENT:
            return Liveness.PENDING
        # Some firewalls drop and some reject. Either way, a healthy pod looks just like this one.
        return (
            Liveness.UNOBTAINABLE
            if control.outcome in (Outcome.UNREACHABLE, probe.outcome)
            else Liveness.DEAD
        )

    def _probe(self, pod: Pod) -> HttpGet:
        port = group.agent_port if (group := self.group_of(pod)) else AGENT_PORT
        return HttpGet(PodId.of(pod), port, nodes.RAYLET_HEALTH_PATH, every=POLL_SECONDS)

    def _recent(self, request: HttpGet | None) -> Result | None:
        result = self._ctx.observed.results.get(request) if request else None
        return result if result and self._ctx.now - result.at < FRESH_SECONDS else None
