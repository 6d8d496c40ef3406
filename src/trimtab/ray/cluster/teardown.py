"""A cluster that is being deleted. The garbage collector removes its pods; we see that it can finish."""

from trimtab.health.loss import NodeJudge
from trimtab.model.conditions import Cause
from trimtab.model.observed import Observed
from trimtab.model.plan import Action, Plan, release_owner
from trimtab.model.pod import POD
from trimtab.ray import labels
from trimtab.ray.cluster import status
from trimtab.ray.cluster.work import unlist


def plan_teardown(observed: Observed) -> Plan:
    judge = NodeJudge(observed.nodes, observed.now, grace=0)
    stuck = [pod for pod in observed.owned(POD) if pod.terminating and judge.is_suspect(pod)]
    # Or a new cluster of the same name would find this head in its Service.
    unlistings: list[Action] = [
        unlist(pod) for pod in stuck if pod.metadata.labels.get(labels.NODE_TYPE) == labels.HEAD
    ]
    why = "its node cannot confirm the deletion, which must not hold up the cluster's"
    releases: list[Action] = [patch for pod in stuck if (patch := release_owner(POD, pod, why))]
    cause = Cause("Deleting", "The cluster is being deleted.")
    return Plan([unlistings or releases], status.with_cause(observed, cause))
