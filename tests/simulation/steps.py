"""What can happen in a history. A step that finds nothing to act on does nothing, so any order is valid.

Pods, machines and processes are picked by number, modulo how many there are.
"""

from copy import deepcopy
from dataclasses import dataclass

from hypothesis import strategies as st

from tests.simulation import manifests
from tests.simulation.manifests import CLUSTER, GROUP, NAME, NAMESPACE, NODE_TYPE, is_head
from tests.simulation.model.apiserver import Refusal
from tests.simulation.model.kubelets import RAY_PATIENCE
from tests.simulation.model.loop import later, stall
from tests.simulation.model.nodes import node_of
from tests.simulation.model.storage import key_of, labels_of, name_of, owners_of, terminating
from tests.simulation.step import Family, StepMaker
from trimtab.kube.transport import Reply

changes = Family()
"""Give the operator work."""
hazards = Family()
"""Make that work harder."""


def one_of(*values):
    return st.sampled_from(values)


WHICH, GROUPS, FLAG = st.integers(0, 3), one_of("a", "b"), st.booleans()


def _pick(items, which):
    return [items[which % len(items)]] if items else []


def pods_at(world, which):
    """0 is the head, if there is one."""
    return _pick(sorted(world.live_pods(), key=lambda pod: not is_head(pod)), which)


def machines_under(world, which):
    """The machine under that pod."""
    return [world.nodes.machines[node_of(pod)] for pod in pods_at(world, which) if node_of(pod)]


@StepMaker
def wait(world, seconds):
    return world.wait(seconds)


# The user edits the cluster.


def edit_groups(world, edit):
    if world.cluster:
        groups = deepcopy(manifests.groups_of(world.cluster))
        edit(groups)
        world.server.patch("rayclusters", NAMESPACE, NAME, {"spec": {"workerGroupSpecs": [*groups.values()]}})


@changes.step(GROUPS, st.integers(0, 4), weight=3)
def scale(world, group, replicas):
    """Adds the group if the spec lacks it."""

    def edit(groups):
        new = manifests.worker_group(group, replicas, world.cluster["spec"]["headGroupSpec"]["template"])
        groups.setdefault(group, new)["replicas"] = replicas

    edit_groups(world, edit)


@changes.step(GROUPS)
def remove_group(world, group):
    edit_groups(world, lambda groups: groups.pop(group, None))


@changes.step(WHICH, FLAG)
def name_worker_to_delete(world, which, scale_down):
    def edit(groups):
        for pod in _pick([pod for pod in world.live_pods() if labels_of(pod)[GROUP] in groups], which):
            group = groups[labels_of(pod)[GROUP]]
            group["scaleStrategy"] = {"workersToDelete": [name_of(pod)]}
            group["replicas"] = max(group["replicas"] - scale_down, 0)

    edit_groups(world, edit)


@changes.step(FLAG)
def set_spec_valid(world, valid):
    def edit(groups):
        for group in groups.values():
            group["minReplicas"] = 0 if valid else manifests.MAX_REPLICAS + 1

    edit_groups(world, edit)


@changes.step(FLAG)
def set_paused(world, paused):
    if world.cluster:
        annotations = {"trimtab/paused": "true" if paused else None}
        world.server.patch("rayclusters", NAMESPACE, NAME, {"metadata": {"annotations": annotations}})


@changes.step(FLAG)
def delete_cluster(world, foreground):
    if world.cluster and not terminating(world.cluster):
        world.server.delete("rayclusters", NAMESPACE, NAME, foreground=foreground)


@changes.step()
def recreate_cluster(world):
    """The same name with a new UID, while the old cluster's pods may still be there."""
    if world.cluster:
        world.server.delete("rayclusters", NAMESPACE, NAME)
    world.create_cluster()


# Pods and nodes fail.


@changes.step(WHICH, FLAG, weight=2)
def delete_pod(world, which, force):
    for pod in pods_at(world, which):
        world.server.delete("pods", *key_of(pod), grace=0 if force else None)


@changes.step(FLAG, weight=2)
def delete_head(world, force):
    delete_pod(0, force).take(world)


@changes.step(WHICH)
def fail_pod(world, which):
    for pod in pods_at(world, which):
        world.kubelets.fail(pod, "Traceback (most recent call last):\nRuntimeError: simulated\n")


@changes.step(one_of("services", "secrets"))
def delete_companions(world, plural):
    for each in world.storage.all(plural):
        world.server.delete(plural, *key_of(each))


@changes.step(WHICH, weight=2)
def cut_cable(world, which):
    for machine in machines_under(world, which):
        world.nodes.set(machine, cable=False)


SHORT = st.integers(1, RAY_PATIENCE - 1) | one_of(3, 5, 40)
"""The length of an outage that stock Ray rides out."""


@changes.step(WHICH, SHORT, weight=2)
def interrupt_cable(world, which, seconds):
    _interrupt(world, machines_under(world, which), seconds)


@changes.step(SHORT)
def interrupt_most_cables(world, seconds):
    """All but the head's."""
    spared = machines_under(world, 0)
    _interrupt(world, [each for each in world.nodes.machines.values() if each not in spared], seconds)


def _interrupt(world, machines, seconds):
    for machine in machines:
        if machine.reachable:
            world.nodes.set(machine, cable=False)
            later(seconds, lambda machine=machine: world.nodes.set(machine, cable=True))


@changes.step(WHICH)
def stop_kubelet(world, which):
    for machine in machines_under(world, which):
        world.nodes.set(machine, kubelet=False)


@changes.step(WHICH, FLAG)
def lose_node(world, which, node_deleted):
    """Known to be off: its Node is deleted, or tainted out of service."""
    for machine in machines_under(world, which):
        world.nodes.retire(machine, delete=node_deleted)
        world.nodes.add()


@changes.step(one_of(0, 3))
def silence_most_nodes(world, seconds_apart):
    machines = [machine for machine in world.nodes.machines.values() if machine.powered]
    for turn, machine in enumerate(machines[1:]):
        later(turn * seconds_apart, lambda machine=machine: world.nodes.set(machine, cable=False))


@changes.step(weight=2)
def mend_nodes(world):
    for machine in world.nodes.machines.values():
        if machine.powered and not machine.reports:
            world.nodes.set(machine, cable=True, kubelet=True)


@changes.step(st.none() | st.integers(0, 4))
def set_quota(world, pods):
    """None removes it."""
    spec, exists = {"hard": {"pods": str(pods)}}, world.storage.get("resourcequotas", NAMESPACE, "pods")
    if pods is not None and exists:
        world.server.patch("resourcequotas", NAMESPACE, "pods", {"spec": spec})
    elif pods is not None:
        world.server.create(
            "resourcequotas", {"metadata": {"namespace": NAMESPACE, "name": "pods"}, "spec": spec}
        )
    elif exists:
        world.server.delete("resourcequotas", NAMESPACE, "pods")


# Others make pods. A quota may refuse them too.


def _create_pod(world, *manifest):
    try:
        world.server.create("pods", manifests.foreign_pod(*manifest))
    except Refusal as refusal:
        world.note(f"  refused: {refusal}")


@changes.step(weight=2)
def rival_makes_head(world):
    """As KubeRay would: owned by the cluster, and with a name of its own."""
    for pod in pods_at(world, 0):
        labels = {CLUSTER: NAME, NODE_TYPE: "head", GROUP: "headgroup"}
        _create_pod(world, world.fresh_name(f"{NAME}-head-rival"), labels, owners_of(pod))


@changes.step(WHICH)
def add_look_alike(world, which):
    """The labels of one of the cluster's pods, and no owner."""
    for pod in pods_at(world, which):
        _create_pod(world, world.fresh_name("look-alike"), labels_of(pod))


@changes.step(WHICH, FLAG)
def swap_in_namesake(world, which, same_labels):
    """One of the cluster's pods gives way to an unowned pod of the same name."""
    for pod in pods_at(world, which):
        world.server.delete("pods", *key_of(pod), grace=0)
        _create_pod(world, name_of(pod), labels_of(pod) if same_labels else {})


# The way to the API server fails.

PROCESS, OUTAGE = st.integers(0, 1), one_of(2, 25, 80, 180)


def _processes(world, which):
    """0 is the leader, if there is one."""
    return _pick(sorted(world.processes, key=lambda process: not process.leading), which)


def _connections(world, which):
    return [process.connection for process in _processes(world, which)]


@hazards.step(PROCESS, one_of("pods", "rayclusters", "nodes"), OUTAGE, weight=4)
def hold_watch(world, which, plural, seconds):
    for connection in _connections(world, which):
        connection.hold_watch(plural, seconds)


@hazards.step(PROCESS, FLAG)
def break_watches(world, which, expired):
    if expired:
        world.storage.compact()
    for connection in _connections(world, which):
        connection.break_watches()


@hazards.step()
def send_bookmarks(world):
    for process in world.processes:
        process.connection.send_bookmarks()


@hazards.step(PROCESS, OUTAGE)
def partition(world, which, seconds):
    for connection in _connections(world, which):
        connection.freeze(seconds)


@hazards.step(OUTAGE)
def freeze_api_server(world, seconds):
    world.nodes.leases.stop_all(seconds)
    for process in world.processes:
        process.connection.freeze(seconds)


@hazards.step(OUTAGE)
def hide_all_pods(world, seconds):
    """The operators reach the API server, and no pod."""
    world.partitions.cut(seconds)


@hazards.step(WHICH, OUTAGE)
def hide_node(world, which, seconds):
    """The operators reach everything but the pods on the machine under that pod."""
    for machine in machines_under(world, which):
        world.partitions.cut(seconds, machine)


@hazards.step(PROCESS, one_of(0, 5, 80), FLAG)
def restart(world, which, downtime, gracefully):
    for process in _processes(world, which):
        world.restart(process, downtime, gracefully=gracefully)


# Traps wait for a write: `skip` says how many go by first.

SKIP = st.integers(0, 5)


@dataclass
class _Trap:
    skip: int
    spring: object

    def springs_on(self, process, exchange):
        if not exchange.is_write or exchange.route.plural in ("leases", "events"):
            return False
        self.skip -= 1
        if self.skip < 0:
            self.spring(process, exchange)
        return self.skip < 0


@hazards.step(SKIP, one_of(0, 5, 80), weight=2)
def crash_at_write(world, skip, downtime):
    """The write lands, and its sender never hears of it."""
    world.traps.append(_Trap(skip, lambda process, _: world.restart(process, downtime)))


@hazards.step(SKIP, weight=2)
def lose_reply(world, skip):
    world.traps.append(_Trap(skip, lambda _, exchange: setattr(exchange, "reply_lost", True)))


@hazards.step(SKIP, one_of(1, 20, 50, 200), weight=2)
def delay_write(world, skip, seconds):
    world.traps.append(_Trap(skip, lambda _, exchange: setattr(exchange, "delay", seconds)))


@hazards.step(SKIP, one_of(429, 500, 503))
def reject_write(world, skip, code):
    world.traps.append(_Trap(skip, lambda _, exchange: setattr(exchange, "reply", Reply(code, b"try later"))))


@hazards.step(SKIP)
def suspend_after_write(world, skip):
    """The process stands still past its renew deadline, and wakes in the middle of its plan."""

    def spring(process, exchange):
        def suspend(answered):
            if answered is exchange:
                seconds = process.options.lease_timings.renew_deadline + 1
                for each in world.processes:
                    each.connection.note_blindness(seconds)
                stall(seconds)

        process.connection.on_reply.append(suspend)

    world.traps.append(_Trap(skip, spring))
