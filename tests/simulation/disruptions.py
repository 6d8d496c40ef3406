"""Steps that scale, suspend, update and drain. Importing this adds them to the random search."""

from hypothesis import strategies as st

from tests.simulation import manifests
from tests.simulation.manifests import BAD_IMAGE, NAME, NAMESPACE, STRATEGY, groups_of, live_replicas
from tests.simulation.model.apiserver import merged
from tests.simulation.model.loop import now
from tests.simulation.model.storage import name_of, uid_of
from tests.simulation.steps import (
    FLAG,
    GROUPS,
    WHICH,
    changes,
    edit_groups,
    hazards,
    machines_under,
    one_of,
    pods_at,
)


def _edit_cluster(world, patch):
    if world.cluster:
        world.server.patch("rayclusters", NAMESPACE, NAME, patch)


def _edit_group(world, name, patch):
    def edit(groups):
        if name in groups:
            groups[name] = merged(groups[name], patch)

    edit_groups(world, edit)


@changes.step(FLAG)
def set_autoscaling(world, enabled):
    """A suspended group cannot be autoscaled, so it is resumed."""
    for name in groups_of(world.cluster) if world.cluster and enabled else ():
        _edit_group(world, name, {"suspend": None})
    _edit_cluster(world, {"spec": {"enableInTreeAutoscaling": enabled}})


@changes.step(GROUPS, st.integers(0, 3))
def autoscale(world, group, replicas):
    """As Ray's autoscaler does: it names every host of the replicas that it gives up."""
    if world.cluster:
        surplus = live_replicas(world.storage.all("pods"), uid_of(world.cluster), group)[replicas:]
        names = [name_of(pod) for replica in surplus for pod in replica]
        _edit_group(world, group, {"replicas": replicas, "scaleStrategy": {"workersToDelete": names}})


@changes.step(FLAG)
def set_suspended(world, suspended):
    _edit_cluster(world, {"spec": {"suspend": suspended}})


@changes.step(GROUPS, FLAG)
def set_group_suspended(world, group, suspended):
    if world.cluster and not manifests.is_autoscaled(world.cluster):
        _edit_group(world, group, {"suspend": suspended})


@changes.step(GROUPS, st.integers(1, 3))
def set_hosts(world, group, hosts):
    _edit_group(world, group, {"numOfHosts": hosts})


@changes.step(one_of("Rolling", "Recreate", None))
def set_strategy(world, strategy):
    annotations = {STRATEGY: strategy if strategy == "Rolling" else None}
    spec = {"upgradeStrategy": {"type": strategy} if strategy == "Recreate" else None}
    _edit_cluster(world, {"metadata": {"annotations": annotations}, "spec": spec})


@changes.step(GROUPS, one_of("", "-py311", "-py312", BAD_IMAGE))
def set_image(world, group, suffix):
    _edit_group(world, group, {"template": manifests.template(world.setup.ray_version + suffix)})


@changes.step(WHICH)
def cordon(world, which):
    for machine in machines_under(world, which):
        if world.storage.get("nodes", "", machine.name):
            world.server.patch("nodes", "", machine.name, {"spec": {"unschedulable": True}})


@changes.step()
def uncordon_nodes(world):
    for node in world.storage.all("nodes"):
        world.server.patch("nodes", "", name_of(node), {"spec": {"unschedulable": None}})


@hazards.step(one_of(10, 100, 400))
def keep_workers_busy(world, seconds):
    for pod in world.live_pods():
        container = world.kubelets.containers.get(uid_of(pod))
        if container and container.listens and not container.draining and not manifests.is_head(pod):
            container.work_for(seconds)


@hazards.step(one_of(2, 25, 180))
def hang_dashboard(world, seconds):
    for pod in pods_at(world, 0):
        if container := world.kubelets.containers.get(uid_of(pod)):
            container.dashboard_hangs_until = now() + seconds
