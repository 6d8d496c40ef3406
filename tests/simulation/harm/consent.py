"""What a node announces, and what a user has agreed to. Written without the planner's code."""

import math
import re

from tests.simulation.manifests import is_autoscaled
from tests.simulation.model.nodes import UNREACHABLE, is_cordoned
from tests.simulation.model.storage import annotations_of

DRAIN_TIMEOUT, BUDGET, FAILOVER = "trimtab/drain-timeout", "trimtab/disruption-budget", "trimtab/failover"
MAX_UNAVAILABLE = "trimtab/update-max-unavailable"
DEFAULT_DRAIN_SECONDS = 300
SURE_TAINTS = ("aws-node-termination-handler/spot-itn", "cloud.google.com/impending-node-termination")
REVERSIBLE_TAINTS = ("karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler")
ORDER_TAINT = "trimtab/drain"
"""An administrator's own word, so it needs no further consent."""
PROTECTIONS = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}


def will_surely_go(node):
    return _has_taint(node, SURE_TAINTS)


def may_go(node):
    """A hint, which may be taken back."""
    return is_cordoned(node) or _has_taint(node, REVERSIBLE_TAINTS) or is_to_be_emptied(node)


def is_to_be_emptied(node):
    return _has_taint(node, [ORDER_TAINT])


def is_protected(pod):
    return any(annotations_of(pod).get(key) == value for key, value in PROTECTIONS.items())


def consents(setup, cluster):
    """An annotation with a mistake in it is no consent."""
    return setup.drain_on_cordon or bool(_match_timeout(cluster) or _match_share(cluster, BUDGET))


def drain_seconds(cluster):
    """After a mistake, nobody knows how long the user meant the work to have."""
    if match := _match_timeout(cluster):
        return int(match[1]) * (60 if match[2] == "m" else 1)
    return math.inf if DRAIN_TIMEOUT in annotations_of(cluster) else DEFAULT_DRAIN_SECONDS


def allowed_away(cluster, replicas):
    """How many of a group's replicas may be on their way off their nodes at once."""
    shares = (_match_share(cluster, key) for key in (BUDGET, MAX_UNAVAILABLE))
    amount, percent = next(((int(each[1]), each[2]) for each in shares if each and int(each[1])), (10, "%"))
    return max(replicas * amount // 100, 1) if percent else amount


def may_go_before_its_successor(cluster, group):
    """With a budget, in a group that the autoscaler keeps from having one more."""
    is_full = is_autoscaled(cluster) and group["replicas"] >= group["maxReplicas"]
    return is_full and bool(_match_share(cluster, BUDGET))


def is_fast(setup, cluster):
    chosen = annotations_of(cluster).get(FAILOVER)
    return chosen == "fast" or (chosen is None and setup.fast)


def tolerates_silence(pod):
    return any(each.get("key") == UNREACHABLE for each in pod["spec"].get("tolerations", ()))


def _match_timeout(cluster):
    return re.fullmatch(r"(\d+)([sm]?)", annotations_of(cluster).get(DRAIN_TIMEOUT, ""))


def _match_share(cluster, key):
    return re.fullmatch(r"(\d+)(%?)", annotations_of(cluster).get(key, ""))


def _has_taint(node, keys):
    return any(taint["key"] in keys for taint in node["spec"].get("taints", ()))
