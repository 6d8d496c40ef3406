"""Asks Ray whether a pod on a silent node is alive: a stopped kubelet does not stop its containers.

The head's list of nodes and the pod's own agent are both asked, and either can vouch for it. When both
are silent, a witness on a healthy node shows whether the fault is the pod's or our own network's.
"""

from trimtab.health.loss import Liveness
from trimtab.model.pod import Pod
from trimtab.planning.observed import Observed
from trimtab.planning.requests import HttpGet, Outcome, PodId, Result
from trimtab.ray import labels
from trimtab.ray.cluster import access
from trimtab.ray.cluster.spec import AGENT_PORT, DASHBOARD_PORT, Cluster, Group
from trimtab.ray.dashboard import nodes

POLL_SECONDS = 2
UNHEARD_SECONDS = 6
"""One lost packet is no death."""
FRESH_SECONDS = 30

_LISTENS = (Outcome.ANSWERED, Outcome.FAILED)


class Inquiry:
    def __init__(self, cluster: Cluster, observed: Observed, head: Pod | None, witness: Pod | None) -> None:
        self._cluster, self._observed, self._head = cluster, observed, head
        self._workers = {group.name: group for group in cluster.workers}
        self._witness = self._knock(witness) if witness else None
        self._roll_call = None
        if head is not None and head.status.pod_ip:
            self._roll_call = HttpGet(
                PodId.of(head),
                cluster.head.port("dashboard-port", DASHBOARD_PORT),
                nodes.NODES_PATH,
                nodes.alive_addresses,
                access.token_location(cluster),
                every=POLL_SECONDS,
            )

    def group_of(self, pod: Pod) -> Group | None:
        if pod.metadata.labels.get(labels.NODE_TYPE) != labels.WORKER:
            return self._cluster.head
        return self._workers.get(pod.metadata.labels.get(labels.GROUP, ""))

    def requests(self, pod: Pod) -> list[HttpGet]:
        requests = (self._knock(pod), self._roll_call, self._witness)
        return [ask for ask in requests if ask] if pod.status.pod_ip else []

    def testimony(self, pod: Pod) -> Liveness:
        if not pod.status.pod_ip:
            return Liveness.DEAD
        knock, roll_call = self._answer(self._knock(pod)), self._answer(self._roll_call)
        if (knock and knock.outcome in _LISTENS) or (roll_call and self._vouches(roll_call, pod)):
            return Liveness.ALIVE
        if knock is None or knock.unheard_since is None or (self._roll_call and roll_call is None):
            return Liveness.PENDING
        if knock.at - knock.unheard_since < UNHEARD_SECONDS:
            return Liveness.PENDING
        if roll_call and roll_call.outcome is Outcome.ANSWERED:
            return Liveness.DEAD
        return self._meaning_of(knock)

    def _vouches(self, roll_call: Result, pod: Pod) -> bool:
        if pod is self._head:
            return roll_call.outcome in _LISTENS
        return roll_call.outcome is Outcome.ANSWERED and pod.status.pod_ip in roll_call.value

    def _meaning_of(self, knock: Result) -> Liveness:
        if self._witness is None:
            policy = self._cluster.spec.network_policy
            walled_off = policy is not None and policy.mode != "DenyAllEgress"
            return Liveness.UNOBTAINABLE if walled_off else Liveness.DEAD
        witness = self._answer(self._witness)
        if witness is None or witness.outcome is Outcome.NOT_SENT:
            return Liveness.PENDING
        # Some firewalls drop and some reject. Either way, a healthy pod looks just like this one.
        blind = witness.outcome in (Outcome.SILENT, knock.outcome)
        return Liveness.UNOBTAINABLE if blind else Liveness.DEAD

    def _knock(self, pod: Pod) -> HttpGet:
        group = self.group_of(pod)
        port = group.port("dashboard-agent-listen-port", AGENT_PORT) if group else AGENT_PORT
        return HttpGet(PodId.of(pod), port, nodes.RAYLET_HEALTH_PATH, every=POLL_SECONDS)

    def _answer(self, ask: HttpGet | None) -> Result | None:
        answer = self._observed.results.get(ask) if ask else None
        return answer if answer and self._observed.now - answer.at < FRESH_SECONDS else None
