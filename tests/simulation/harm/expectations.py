"""Steps that check how far the operator has got by now, for rules whose absence only costs time."""

from tests.simulation.ending import shortfall
from tests.simulation.harm import consent
from tests.simulation.manifests import groups_of, is_head, replicas_of
from tests.simulation.model.nodes import node_of
from tests.simulation.model.storage import is_ready, name_of, uid_of
from tests.simulation.referee import BrokenPromise
from tests.simulation.step import StepMaker


@StepMaker
def expect_converged(world):
    if fault := shortfall(world):
        raise BrokenPromise("converges in time", fault)


@StepMaker
def expect_ready_pods(world, count):
    if (ready := sum(map(is_ready, world.live_pods()))) != count:
        raise BrokenPromise("converges in time", f"{ready} pods are ready, not {count}")


@StepMaker
def expect_notices_heeded(world):
    """Ray sends no new work to a machine that will surely go, and other workers are there to take it."""
    doomed = {name_of(node) for node in world.storage.all("nodes") if consent.will_surely_go(node)}
    workers = [pod for pod in world.live_pods() if not is_head(pod)]
    for pod in workers:
        if node_of(pod) in doomed and not world.kubelets.containers[uid_of(pod)].draining:
            raise BrokenPromise("a sure notice drains", f"{name_of(pod)} still takes work")
    safe = sum(is_ready(pod) and node_of(pod) not in doomed for pod in workers)
    if safe < sum(map(replicas_of, groups_of(world.cluster).values())):
        raise BrokenPromise("a sure notice drains", f"only {safe} workers are ready elsewhere")
