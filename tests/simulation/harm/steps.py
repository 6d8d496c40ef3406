"""Steps that could tempt an operator into harm. Importing this adds them to the random search."""

from dataclasses import dataclass

from tests.simulation import steps
from tests.simulation.harm import consent
from tests.simulation.harm.consent import BUDGET, DRAIN_TIMEOUT, FAILOVER
from tests.simulation.model.apiserver import merged
from tests.simulation.model.loop import later, now
from tests.simulation.model.nodes import UNREACHABLE
from tests.simulation.model.storage import key_of, name_of
from tests.simulation.step import StepMaker
from tests.simulation.steps import FLAG, OUTAGE, WHICH, changes, hazards, machines_under, one_of, pods_at
from trimtab.kube.transport import Reply

NOTICE_SECONDS = 120
CHOICES = [(DRAIN_TIMEOUT, "90s"), (DRAIN_TIMEOUT, None), (BUDGET, "2"), (BUDGET, None), (FAILOVER, "fast")]
MISTAKES = [(DRAIN_TIMEOUT, "soon"), (BUDGET, "a few"), (FAILOVER, "fats"), ("trimtab/node-loss-grace", "-")]


def _nodes_under(world, which):
    return [each.name for each in machines_under(world, which) if world.storage.get("nodes", "", each.name)]


# Signs that a node may go.


@changes.step()
def cordon_all(world):
    for node in world.storage.all("nodes"):
        world.server.patch("nodes", "", name_of(node), {"spec": {"unschedulable": True}})


@StepMaker
def cordon_others(world, which):
    cordon_all().take(world)
    for name in _nodes_under(world, which):
        world.server.patch("nodes", "", name, {"spec": {"unschedulable": None}})


@changes.step()
def replace_pool(world):
    """As a cloud upgrades one: it cordons every node, and adds fresh ones."""
    cordon_all().take(world)
    for _ in range(2):
        world.nodes.add()


@changes.step(WHICH, one_of(*consent.REVERSIBLE_TAINTS))
def taint(world, which, key):
    for name in _nodes_under(world, which):
        world.nodes.set_taint(name, key, True, "NoSchedule")


@changes.step()
def untaint_nodes(world):
    for node in filter(consent.may_go, world.storage.all("nodes")):
        for key in consent.REVERSIBLE_TAINTS:
            world.nodes.set_taint(name_of(node), key, False)


@changes.step(WHICH, one_of(*consent.SURE_TAINTS))
def give_notice(world, which, key):
    """The machine does go, and another takes its place."""
    for name in _nodes_under(world, which):
        world.nodes.set_taint(name, key, True, "NoSchedule")
        later(NOTICE_SECONDS, lambda name=name: world.nodes.retire(world.nodes.machines[name], delete=True))
        later(NOTICE_SECONDS, world.nodes.add)


@StepMaker
def unregister_node(world, which, seconds):
    """Its Node is deleted while the machine runs on, and its kubelet registers it again."""
    for name in _nodes_under(world, which):
        world.server.delete("nodes", "", name)
        later(seconds, world.nodes.register, name)


@changes.step(WHICH, FLAG)
def report_gpu(world, which, healthy):
    for name in _nodes_under(world, which):
        reason = "NvidiaGPUIsReady" if healthy else "NvidiaXID79Error"
        world.nodes.set_condition(name, "AcceleratedHardwareReady", str(healthy), reason=reason)


# The user's word.


@changes.step(one_of(*CHOICES, *MISTAKES), weight=2)
def annotate(world, annotation):
    if world.cluster:
        world.server.patch(
            "rayclusters", *key_of(world.cluster), {"metadata": {"annotations": dict([annotation])}}
        )


@changes.step(WHICH, one_of(*consent.PROTECTIONS), FLAG)
def protect(world, which, key, protected):
    for pod in pods_at(world, which):
        annotations = {key: consent.PROTECTIONS[key] if protected else None}
        world.server.patch("pods", *key_of(pod), {"metadata": {"annotations": annotations}})


@StepMaker
def cap_group(world, name):
    steps.edit_groups(world, lambda groups: groups[name].update(maxReplicas=groups[name]["replicas"]))


@StepMaker
def tolerate_silence(world, name, seconds):
    toleration = {
        "key": UNREACHABLE,
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": seconds,
    }

    def edit(groups):
        groups[name] = merged(groups[name], {"template": {"spec": {"tolerations": [toleration]}}})

    steps.edit_groups(world, edit)


@StepMaker
def mount_missing_volume(world, name, mounted):
    """A mistake that only the API server finds, when it is given a pod."""

    def edit(groups):
        (ray,) = groups[name]["template"]["spec"]["containers"]
        ray = merged(ray, {"volumeMounts": [{"name": "data", "mountPath": "/data"}] if mounted else None})
        groups[name] = merged(groups[name], {"template": {"spec": {"containers": [ray]}}})

    steps.edit_groups(world, edit)


@changes.step(WHICH)
def break_spec_then_pod(world, which):
    steps.set_spec_valid(False).take(world)
    later(1, steps.fail_pod(which).take, world)


# Failures on the operator's side.


@hazards.step(one_of(25, 40))
def stall_leases(world, seconds):
    """The kubelets cannot reach the API server, while the operators can."""
    world.nodes.leases.stop_all(seconds)


@hazards.step(one_of(1, 3))
def lose_calls(world, count):
    """The next calls that would change something in Ray never arrive."""
    world.partitions.calls_to_lose += count


@dataclass
class _SecretsRefused:
    until: float

    def springs_on(self, _, exchange):
        if (
            now() < self.until
            and exchange.route.plural == "secrets"
            and exchange.route.name
            and not exchange.is_write
        ):
            exchange.reply = Reply(403, b"forbidden")
        return now() >= self.until


@hazards.step(OUTAGE)
def hide_token(world, seconds):
    world.traps.append(_SecretsRefused(now() + seconds))
