"""Which nodes the scheduler may give a pod. Of node affinity, only terms on the node's name are modelled."""

from tests.simulation.model.storage import is_ready, name_of

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def best_nodes(pod, nodes):
    """The names of the nodes that fit the pod and that it prefers most."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    preferred = affinity.get("preferredDuringSchedulingIgnoredDuringExecution", ())
    scores = {
        name_of(node): sum(each["weight"] for each in preferred if _matches(each["preference"], node))
        for node in nodes
        if admits(node, pod["spec"].get("tolerations", ()))
        if not required or any(_matches(term, node) for term in required["nodeSelectorTerms"])
    }
    return [name for name, score in scores.items() if score == max(scores.values())]


def admits(node, tolerations=()):
    taints = [*node["spec"].get("taints", ()), *[CORDON] * node["spec"].get("unschedulable", False)]
    binding = (taint for taint in taints if taint["effect"] != "PreferNoSchedule")
    return is_ready(node) and all(any(_tolerates(each, taint) for each in tolerations) for taint in binding)


def _tolerates(toleration, taint):
    any_value = toleration.get("operator") == "Exists"
    return (
        toleration.get("key", taint["key"]) == taint["key"]
        and toleration.get("effect", taint["effect"]) == taint["effect"]
        and (any_value or toleration.get("value") == taint.get("value"))
    )


def _matches(term, node):
    for field in term.get("matchFields", ()):
        # The real API server refuses anything else, a list of several names included.
        assert (field["key"], len(field["values"])) == ("metadata.name", 1), field
        if (name_of(node) in field["values"]) != (field["operator"] == "In"):
            return False
    return True
