"""Ray's HTTP endpoints, as an operator meets them through the pod network."""

import asyncio

from msgspec.json import encode

from tests.simulation.model.kubelets import RAY_PATIENCE
from tests.simulation.model.loop import now
from trimtab.engine.polling.dialer import TIMEOUT_SECONDS, BadReply, Refused, Silent
from trimtab.ray.dashboard import nodes


class Partitions:
    """The times when the operators cannot reach pods that reach each other and the API server."""

    def __init__(self):
        self.calls_to_lose = 0
        self._spells = []

    def cut(self, seconds, machine=None):
        """From one machine's pods, or from all."""
        self._spells.append((now(), now() + seconds, machine))

    def hid(self, machine, since):
        """Whether it was out of reach at any time from `since` until now."""
        return any(ended > since and only in (None, machine) for _, ended, only in self._spells)

    def hid_all_throughout(self, since):
        return any(began <= since and ended > now() and only is None for began, ended, only in self._spells)

    def loses(self, machine, call):
        if call.method != "GET" and self.calls_to_lose:
            self.calls_to_lose -= 1
            return True
        return self.hid(machine, now())


class PodNetwork:
    """Implements `Dialer`.

    Each of the dashboard's `apis` is called with the head and the Call. It returns the reply's JSON, raises
    BadReply, or returns None for a route that is not its own.
    """

    def __init__(self, kubelets, apis):
        self.on_dial = []
        """Observers, each called with the Container and the Call."""
        self.partitions = Partitions()
        self._containers, self._apis = kubelets.containers, apis

    async def send(self, call):
        container = next(each for each in self._containers.values() if each.ip == call.ip)
        for observe in self.on_dial:
            observe(container, call)
        if not container.machine.reachable or self.partitions.loses(container.machine, call):
            await asyncio.sleep(TIMEOUT_SECONDS / 2)
            raise Silent("the connection timed out")
        return await self.send_within(container, call)

    async def send_within(self, container, call):
        """From inside the pod, or once the network has carried the call there."""
        if not container.running or container.head is None:
            raise Refused("connection refused")
        if (call.port, call.path) == (52365, nodes.RAYLET_HEALTH_PATH):
            return b"success"
        if call.port != 8265 or container.head is not container:
            raise Refused("connection refused")
        if now() < container.dashboard_hangs_until:
            await asyncio.sleep(TIMEOUT_SECONDS)
            raise BadReply("TimeoutError")
        return await self._serve(container, call)

    async def _serve(self, head, call):
        return self._reply(head, call)

    def _reply(self, head, call):
        for api in self._apis:
            if (reply := api(head, call)) is not None:
                return encode(reply)
        raise BadReply("HTTP 404", 404)


class StateApi:
    def __init__(self, kubelets):
        self._containers = kubelets.containers

    def __call__(self, head, call):
        match call.method, call.path:
            case "GET", nodes.NODES_PATH:
                alive = alive_members(self._containers, head)
                members = (each for each in self._containers.values() if head in each.heads_joined)
                states = ((each.ip, "ALIVE" if each in alive else "DEAD") for each in members)
                return _listing([{"node_ip": ip, "state": state} for ip, state in states])
            case "GET", nodes.A_RUNNING_JOB_PATH:
                busy = any(each.busy for each in alive_members(self._containers, head))
                return _listing([{"status": "RUNNING"}] * busy)
            case "GET", nodes.A_LIVE_ACTOR_PATH:
                return _listing([])
        return None


def _listing(rows):
    return {"result": True, "data": {"result": {"result": rows}}}


def alive_members(containers, head):
    return [each for each in containers.values() if each.head is head and is_on_the_roll(each)]


def is_on_the_roll(container):
    """Whether its head counts it as alive. A head takes a while to give up on a silent machine."""
    machine = container.machine
    in_touch = machine.reachable or now() < machine.reachability_changed_at + RAY_PATIENCE
    return in_touch and container.head is not None and not container.stopped
