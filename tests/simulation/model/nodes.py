"""Machines, and what Kubernetes makes of them: the scheduler, node lifecycle, eviction and pod GC."""

import math
from dataclasses import dataclass, field

from tests.simulation.model.apiserver import stamp
from tests.simulation.model.controllers import Controller
from tests.simulation.model.loop import later, now
from tests.simulation.model.node_leases import NodeLeases
from tests.simulation.model.scheduling import admits, best_nodes
from tests.simulation.model.storage import condition, is_ready, key_of, name_of, terminating
from trimtab.model.core import OUT_OF_SERVICE

SILENT_AFTER = 50
EVICT_AFTER = 300
POD_GC_AFTER = 60
UNREACHABLE = "node.kubernetes.io/unreachable"


@dataclass(slots=True)
class Machine:
    """The truth about a node, which its Node object only follows."""

    name: str
    powered: bool = True
    cable: bool = True
    kubelet: bool = True
    heard_at: float = 0
    reachability_changed_at: float = 0
    outages: list = field(default_factory=list)
    """When each began and ended."""

    @property
    def reachable(self):
        return self.powered and self.cable

    @property
    def reports(self):
        return self.reachable and self.kubelet


class Nodes(Controller):
    def __init__(self, server, rng, count):
        super().__init__(server, 0.1, ["nodes", "pods"])
        self.machines = {}
        self.leases = NodeLeases(server)
        self.on_change = []
        self._rng = rng
        self._evict_at, self._collect_at = {}, {}
        for _ in range(count):
            self.add()

    def add(self):
        name = f"node-{len(self.machines)}"
        self.machines[name] = Machine(name)
        self.leases.add(name)
        self.register(name)

    def register(self, name):
        self.server.create("nodes", {"metadata": {"name": name}, "spec": {}})
        self._set_readiness(name, "True")

    def set(self, machine, **state):
        if machine.reports:
            machine.heard_at = now()
        was_reachable, reported = machine.reachable, machine.reports
        for name, value in state.items():
            setattr(machine, name, value)
        if machine.reachable != was_reachable:
            machine.reachability_changed_at = now()
            machine.outages.append((now(), math.inf) if was_reachable else (machine.outages.pop()[0], now()))
        if machine.reports != reported:
            (self.leases.stop if reported else self.leases.resume)(machine.name)
        later(SILENT_AFTER, self.wake)
        self.wake()
        for listener in self.on_change:
            listener()

    def retire(self, machine, *, delete):
        """Power a machine off, and tell Kubernetes so: by deleting its Node, or with the taint."""
        self.set(machine, powered=False)
        if self.storage.get("nodes", "", machine.name) is None:
            return
        if delete:
            self.server.delete("nodes", "", machine.name)
        else:
            self.set_taint(machine.name, OUT_OF_SERVICE, True)
        self._collect_at[machine.name] = now() + POD_GC_AFTER
        later(POD_GC_AFTER, self.wake)

    def notice(self, change):
        if change.plural == "nodes" or change.old is None:
            self.wake()

    def sync(self):
        for node in self.storage.all("nodes"):
            self._follow(node, self.machines[name_of(node)])
        nodes = self.storage.all("nodes")
        evictions_stop = mostly_silent(nodes) or not any(map(is_ready, nodes))
        for pod in self.storage.all("pods"):
            name = node_of(pod)
            if name is None:
                self._schedule(pod, best_nodes(pod, nodes))
            elif self._collect_at.get(name, float("inf")) <= now():
                self.server.delete("pods", *key_of(pod), grace=0)
            elif self._evict_at.get(name, float("inf")) <= now() and not evictions_stop:
                self.server.delete("pods", *key_of(pod))

    def _follow(self, node, machine):
        if machine.reports and not is_ready(node):
            self._set_readiness(machine.name, "True")
            self._evict_at.pop(machine.name, None)
        elif not machine.reports and is_ready(node) and now() >= machine.heard_at + SILENT_AFTER:
            self._set_readiness(machine.name, "Unknown")
            self._evict_at[machine.name] = now() + EVICT_AFTER
            later(EVICT_AFTER, self.wake)
            for pod in self.storage.all("pods"):
                if node_of(pod) == machine.name and is_ready(pod):
                    unready = {"conditions": [_condition("Ready", "False")]}
                    self.server.patch("pods", *key_of(pod), {"status": unready}, "status")

    def _schedule(self, pod, usable):
        if usable and not terminating(pod):
            self.server.patch("pods", *key_of(pod), {"spec": {"nodeName": self._rng.choice(usable)}})
        elif not condition(pod, "PodScheduled"):
            verdict = {"reason": "Unschedulable", "message": "0 nodes are available."}
            status = {"conditions": [_condition("PodScheduled", "False") | verdict]}
            self.server.patch("pods", *key_of(pod), {"status": status}, "status")

    def _set_readiness(self, name, status):
        self.set_condition(name, "Ready", status)
        self.set_taint(name, UNREACHABLE, status != "True")

    def set_condition(self, name, type, status, **details):
        before = self.storage.get("nodes", "", name).get("status", {}).get("conditions", ())
        conditions = [_condition(type, status) | details, *(each for each in before if each["type"] != type)]
        self.server.patch("nodes", "", name, {"status": {"conditions": conditions}}, "status")

    def set_taint(self, name, key, present, effect="NoExecute"):
        before = self.storage.get("nodes", "", name)["spec"].get("taints", ())
        taints = [taint for taint in before if taint["key"] != key]
        taints += [{"key": key, "effect": effect, "timeAdded": stamp()}] * present
        self.server.patch("nodes", "", name, {"spec": {"taints": taints or None}})


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_cordoned(node):
    return node["spec"].get("unschedulable", False)


def is_usable(node):
    return admits(node)


def is_silent(node):
    return condition(node, "Ready").get("status") == "Unknown"


def is_out_of_service(node):
    return any(taint["key"] == OUT_OF_SERVICE for taint in node["spec"].get("taints", ()))


def mostly_silent(nodes):
    return is_most(sum(map(is_silent, nodes)), len(nodes))


def is_most(count, total):
    return count >= 3 and count > 0.55 * total


def _condition(type, status):
    return {"type": type, "status": status, "lastTransitionTime": stamp()}
