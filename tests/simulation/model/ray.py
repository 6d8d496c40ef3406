"""Ray's HTTP endpoints, as an operator meets them through the pod network."""

import asyncio

from msgspec.json import encode

from tests.simulation.model.kubelets import RAY_PATIENCE
from tests.simulation.model.loop import now
from trimtab.engine.dialer import TIMEOUT_SECONDS, BadReply, Refused, Silent
from trimtab.ray import dashboard


class PodNetwork:
    """Implements `Dialer`."""

    def __init__(self, kubelets):
        self.on_dial = []
        """Observers, each called with the Container."""
        self._containers = kubelets.containers

    async def send(self, call):
        ip, port, path = call.ip, call.port, call.path
        container = next(each for each in self._containers.values() if each.ip == ip)
        for observe in self.on_dial:
            observe(container)
        if not container.machine.reachable:
            await asyncio.sleep(TIMEOUT_SECONDS / 2)
            raise Silent("the connection timed out")
        if not container.listens:
            raise Refused("connection refused")
        if (port, path) == (52365, dashboard.RAYLET_HEALTH_PATH):
            return b"success"
        if (port, path) == (8265, dashboard.NODES_PATH) and container.head is container:
            return self._roll_call(container)
        raise BadReply("HTTP 404")

    def _roll_call(self, head):
        nodes = [
            {"node_ip": each.ip, "state": "ALIVE" if each.head is head and is_on_the_roll(each) else "DEAD"}
            for each in self._containers.values()
            if head in each.heads_joined
        ]
        return encode({"result": True, "data": {"result": {"result": nodes}}})


def is_on_the_roll(container):
    """Whether its head counts it as alive. A head takes a while to give up on a silent machine."""
    machine = container.machine
    in_touch = machine.reachable or now() < machine.reachability_changed_at + RAY_PATIENCE
    return in_touch and container.head is not None and not container.stopped
