"""The process that runs the cluster: `python -m trimtab.sandbox.inside.cluster FOLDER FD`.

It starts the programs in order, prints a line once they are ready, and then serves the control socket.
"""

import asyncio
import contextlib
import resource
import signal
import socket
import sys
from pathlib import Path
from typing import Protocol

import msgspec
import structlog
import uvloop

from trimtab.kube import Api
from trimtab.kube.transport import HttpTransport
from trimtab.sandbox.config import control_plane, network
from trimtab.sandbox.control import Faults, Reply, Request
from trimtab.sandbox.errors import SandboxError
from trimtab.sandbox.inside import relay
from trimtab.sandbox.inside.api import AdminCredentials, exists
from trimtab.sandbox.inside.daemons import Daemons
from trimtab.sandbox.inside.real_nodes import RealNodes
from trimtab.sandbox.inside.simulated.nodes import SimulatedNodes
from trimtab.sandbox.inside.simulated.views import NODE
from trimtab.sandbox.layout import CONTROL_SOCKET, Blueprint

_API_SERVER = "kube-apiserver"


class Nodes(Protocol):
    async def start(self) -> None: ...
    async def set_cable(self, node: str, *, plugged: bool) -> None: ...
    async def stop_kubelet(self, node: str) -> None: ...
    async def start_kubelet(self, node: str) -> None: ...


class Cluster:
    def __init__(self, blueprint: Blueprint, api: Api, tasks: asyncio.TaskGroup) -> None:
        self._blueprint = blueprint
        self._api = api
        self._daemons = Daemons(blueprint, tasks)
        self._faults = Faults()
        self._servers: list[asyncio.Server] = []  # uvloop closes a Unix server that nothing refers to.
        self._one_at_a_time = asyncio.Lock()
        nodes_type = SimulatedNodes if blueprint.simulated else RealNodes
        self._nodes: Nodes = nodes_type(blueprint, api, tasks, self._daemons)

    async def start(self, listener: socket.socket) -> None:
        blueprint, daemons = self._blueprint, self._daemons
        listener.set_inheritable(False)
        if blueprint.sealed:
            await daemons.run(["ip", "-batch", "-"], network.hub(blueprint))
        daemons.start("etcd", control_plane.etcd(blueprint))
        await self._start_api_server()
        daemons.start("kube-controller-manager", control_plane.controller_manager(blueprint))
        await self._nodes.start()
        await daemons.wait_for("the nodes to be ready", self._can_run_pods)
        daemons.starting_up = False
        # The listener was created on the host, so it accepts connections from the host's network.
        to_api = relay.to(lambda: asyncio.open_connection(blueprint.api_address, blueprint.ports.api))
        self._servers.append(await asyncio.start_server(to_api, sock=listener, backlog=1024))
        self._servers.append(await asyncio.start_unix_server(self._serve, CONTROL_SOCKET))

    async def _start_api_server(self) -> None:
        self._daemons.start(_API_SERVER, control_plane.api_server(self._blueprint))
        await self._daemons.wait_for("the API server", lambda: exists(self._api, "/readyz"))

    async def _can_run_pods(self) -> bool:
        nodes = await self._api.list(NODE)
        usable = sum(node.readiness == "True" and not node.spec.taints for node in nodes)
        return (
            usable == self._blueprint.node_count
            and await exists(self._api, "/api/v1/namespaces/default/serviceaccounts/default")
            and await exists(self._api, "/api/v1/namespaces/default/configmaps/kube-root-ca.crt")
        )

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            error = None
            try:
                request = msgspec.json.decode(await reader.readline(), type=Request)
                if request.verb != "status":
                    async with self._one_at_a_time:
                        await self._carry_out(request)
            except (SandboxError, msgspec.DecodeError) as failure:
                error = str(failure)
            writer.write(msgspec.json.encode(Reply(self._faults, error)) + b"\n")

    async def _carry_out(self, request: Request) -> None:
        match request.verb:
            case "freeze" | "thaw":
                frozen = request.verb == "freeze"
                self._daemons.send_signal(_API_SERVER, signal.SIGSTOP if frozen else signal.SIGCONT)
                self._faults.api_server_frozen = frozen
            case "restart":
                await self._daemons.stop(_API_SERVER)
                self._faults.api_server_frozen = False
                await self._start_api_server()
            case "cut":
                await self._nodes.set_cable(self._known(request.node), plugged=False)
                self._faults.cut.add(request.node)
            case "mend":
                await self._nodes.set_cable(self._known(request.node), plugged=True)
                self._faults.cut.discard(request.node)
            case "stop_kubelet":
                await self._nodes.stop_kubelet(self._known(request.node))
                self._faults.stopped_kubelets.add(request.node)
            case "start_kubelet":
                await self._nodes.start_kubelet(self._known(request.node))
                self._faults.stopped_kubelets.discard(request.node)

    def _known(self, node: str) -> str:
        nodes = self._blueprint.nodes
        if node not in nodes:
            raise SandboxError(f"there is no node named {node!r}: the sandbox has {nodes[0]} to {nodes[-1]}")
        return node


async def main(blueprint: Blueprint, listener: socket.socket) -> None:
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    transport = HttpTransport(AdminCredentials(blueprint))
    async with contextlib.aclosing(transport), asyncio.TaskGroup() as tasks:
        cluster = Cluster(blueprint, Api(transport), tasks)
        await cluster.start(listener)
        print("ready", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    # Standard output is only for the line that says that the cluster is ready.
    structlog.configure(logger_factory=structlog.WriteLoggerFactory(sys.stderr))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Containers inherit it.
    try:
        uvloop.run(main(Blueprint.load(Path(sys.argv[1])), socket.socket(fileno=int(sys.argv[2]))))
    except* SandboxError as failures:
        print(failures.exceptions[0], file=sys.stderr)
    except* asyncio.CancelledError:
        pass
