"""Ray's HTTP endpoints, as an operator meets them through the pod network."""

import asyncio
import shlex

from msgspec.json import decode, encode

from tests.simulation.model.kubelets import RAY_PATIENCE
from tests.simulation.model.loop import later, now
from tests.simulation.model.storage import name_of
from trimtab.engine.dialer import TIMEOUT_SECONDS, BadReply, Refused, Silent
from trimtab.ray import dashboard

JOB_START_SECONDS = 3


class PodNetwork:
    """Implements `Dialer`."""

    def __init__(self, kubelets):
        self.on_dial = []
        """Observers, each called with the Container and the Call."""
        self._kubelets, self._containers = kubelets, kubelets.containers

    async def send(self, call):
        container = next(each for each in self._containers.values() if each.ip == call.ip)
        for observe in self.on_dial:
            observe(container, call)
        if not container.machine.reachable:
            await asyncio.sleep(TIMEOUT_SECONDS / 2)
            raise Silent("the connection timed out")
        if not container.listens:
            raise Refused("connection refused")
        if (call.port, call.path) == (52365, dashboard.RAYLET_HEALTH_PATH):
            return b"success"
        if call.port != 8265 or container.head is not container:
            raise Refused("connection refused")
        if now() < container.dashboard_hangs_until:
            await asyncio.sleep(TIMEOUT_SECONDS)
            raise BadReply("TimeoutError")
        return encode(self._dashboard(container, call))

    def _dashboard(self, head, call):
        members = [each for each in self._containers.values() if head in each.heads_joined]
        alive = [each for each in members if each.head is head and is_on_the_roll(each)]
        match call.method, call.path:
            case "GET", dashboard.NODES_PATH:
                states = ((each.ip, "ALIVE" if each in alive else "DEAD") for each in members)
                return _listing([{"node_ip": ip, "state": state} for ip, state in states])
            case "GET", dashboard.A_RUNNING_JOB_PATH:
                return _listing([{"status": "RUNNING"}] * any(each.busy for each in alive))
            case "GET", dashboard.A_LIVE_ACTOR_PATH:
                return _listing([])
            case "POST", dashboard.JOBS_PATH:
                return self._submit(head, decode(call.body), alive)
            case "GET", path if path.removeprefix(dashboard.JOBS_PATH) in head.jobs:
                return {"status": "SUCCEEDED"}
        raise BadReply("HTTP 404", 404)

    def _submit(self, head, job, alive):
        if job["submission_id"] in head.jobs:
            raise BadReply("HTTP 500", 500)
        head.jobs.append(job["submission_id"])
        named = shlex.split(job["entrypoint"])
        for container in alive:
            if name_of(container.pod) in named:
                later(JOB_START_SECONDS, self._kubelets.drain, container)
        return {}


def _listing(rows):
    return {"result": True, "data": {"result": {"result": rows}}}


def is_on_the_roll(container):
    """Whether its head counts it as alive. A head takes a while to give up on a silent machine."""
    machine = container.machine
    in_touch = machine.reachable or now() < machine.reachability_changed_at + RAY_PATIENCE
    return in_touch and container.head is not None and not container.stopped
