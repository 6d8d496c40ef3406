"""Register the simulated nodes and keep up their heartbeats."""

import asyncio
import contextlib
import random
from collections import Counter
from datetime import UTC, datetime

from trimtab.kube import Api, KubeError
from trimtab.kube.lease import LEASE
from trimtab.sandbox import addresses
from trimtab.sandbox.inside.api import APPLY, watch, write
from trimtab.sandbox.inside.daemons import Daemons
from trimtab.sandbox.inside.simulated import rules
from trimtab.sandbox.inside.simulated.pods import Pods
from trimtab.sandbox.inside.simulated.pool import NodePool
from trimtab.sandbox.inside.simulated.views import NODE, Node
from trimtab.sandbox.layout import Blueprint


class SimulatedNodes:
    def __init__(self, blueprint: Blueprint, api: Api, tasks: asyncio.TaskGroup, daemons: Daemons) -> None:
        pod_range = addresses.SIMULATED_PODS if blueprint.sealed else addresses.SIMULATED_PODS_ON_HOST
        self._api = api
        self._tasks = tasks
        self._daemons = daemons if blueprint.sealed else None  # Never change the host's routes.
        self._pool = NodePool(blueprint.nodes, pod_range)
        self._pods = Pods(api, self._pool)
        self._period = rules.heartbeat_seconds(blueprint.controller_manager_flags)
        self._wake = {name: asyncio.Event() for name in blueprint.nodes}
        self._to_register = set(blueprint.nodes)
        self._restores_left: Counter[str] = Counter()
        self._in_flight = asyncio.Semaphore(32)

    async def start(self) -> None:
        self._tasks.create_task(watch(self._api, NODE, self._changed, self._deleted))
        self._pods.start(self._tasks)
        for name in self._wake:
            self._tasks.create_task(self._run_kubelet(name))

    async def set_cable(self, node: str, *, plugged: bool) -> None:
        if self._daemons and plugged == (node in self._pool.cut):
            verb, pods = "delete" if plugged else "add", self._pool.pod_addresses[node]
            routes = [f"route {verb} unreachable {address}/32 table local" for address in pods]
            await self._daemons.run(["ip", "-batch", "-"], routes)
        if plugged:
            self._pool.cut.discard(node)
            self._resume(node)
        else:
            self._pool.cut.add(node)

    async def stop_kubelet(self, node: str) -> None:
        self._pool.stopped.add(node)

    async def start_kubelet(self, node: str) -> None:
        self._pool.stopped.discard(node)
        self._to_register.add(node)
        self._resume(node)

    def _resume(self, name: str) -> None:
        self._wake[name].set()
        self._pods.requeue_waiting()

    def _changed(self, node: Node) -> None:
        name = node.name
        if name not in self._wake:  # Someone else made it.
            return
        if name not in self._pool.registered or node.readiness == "Unknown":
            self._wake[name].set()
        self._pool.registered[name] = node
        self._pods.requeue_waiting()

    def _deleted(self, node: Node) -> None:
        self._pool.registered.pop(node.name, None)

    async def _run_kubelet(self, name: str) -> None:
        wake = self._wake[name]
        while True:
            wake.clear()
            pause = self._period * random.uniform(0.9, 1)  # So that the nodes drift apart.
            try:
                async with self._in_flight:
                    if self._pool.is_connected(name):
                        await self._heartbeat(name)
            except KubeError:
                pause = 0.5
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), pause)

    async def _heartbeat(self, name: str) -> None:
        now = datetime.now(UTC)
        if name in self._to_register:
            await write(self._api, "POST", NODE.path(), rules.new_node(name, self._pool.addresses[name], now))
            self._to_register.discard(name)
        if (node := self._pool.registered.get(name)) is None:
            return
        path, lease = LEASE.path("kube-node-lease", name), rules.lease(node, now)
        await write(self._api, "PATCH", path, lease, APPLY, fieldManager="kubelet", force="true")
        # The node controller sets Unknown when heartbeats stop. False comes from a test, so it stays.
        if node.readiness == "Unknown":
            # The controller may mark the pods unready just after we have restored them, so we look again.
            self._restores_left[name] = 3
            patch = {"status": rules.healthy_node(now)}
            await write(self._api, "PATCH", NODE.path("", name, "status"), patch)
        if self._restores_left[name]:
            await self._pods.restore_readiness(name)
            self._restores_left[name] -= 1
