"""Register the simulated nodes and keep up their heartbeats."""

import asyncio
import contextlib
import random
from collections import Counter
from datetime import UTC, datetime

from trimtab.sandbox import addresses
from trimtab.sandbox.api import APPLY, MERGE, Api, Unanswered
from trimtab.sandbox.inside.daemons import Daemons
from trimtab.sandbox.layout import Blueprint
from trimtab.sandbox.simulated import rules
from trimtab.sandbox.simulated.fleet import Fleet
from trimtab.sandbox.simulated.pods import Pods
from trimtab.sandbox.simulated.views import Node

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


class SimulatedNodes:
    def __init__(self, blueprint: Blueprint, api: Api, tasks: asyncio.TaskGroup, daemons: Daemons) -> None:
        pod_range = addresses.SIMULATED_PODS if blueprint.sealed else addresses.SIMULATED_PODS_ON_HOST
        self._api = api
        self._tasks = tasks
        self._daemons = daemons if blueprint.sealed else None  # The host's routes are never ours to change.
        self._fleet = Fleet(blueprint.nodes, pod_range)
        self._pods = Pods(api, self._fleet)
        self._period = rules.heartbeat_seconds(blueprint.controller_manager_flags)
        self._wake = {name: asyncio.Event() for name in blueprint.nodes}
        self._to_register = set(blueprint.nodes)
        self._revivals_left: Counter[str] = Counter()
        self._in_flight = asyncio.Semaphore(32)

    async def start(self) -> None:
        self._tasks.create_task(self._api.follow("/api/v1/nodes", Node, self._changed, self._gone))
        self._pods.start(self._tasks)
        for name in self._wake:
            self._tasks.create_task(self._be_kubelet(name))

    async def set_cable(self, node: str, *, plugged: bool) -> None:
        if self._daemons and plugged == (node in self._fleet.cut):
            verb, pods = "delete" if plugged else "add", self._fleet.pod_addresses[node]
            routes = [f"route {verb} unreachable {address}/32 table local" for address in pods]
            await self._daemons.run(["ip", "-batch", "-"], routes)
        if plugged:
            self._fleet.cut.discard(node)
            self._resume(node)
        else:
            self._fleet.cut.add(node)

    async def stop_kubelet(self, node: str) -> None:
        self._fleet.stopped.add(node)

    async def start_kubelet(self, node: str) -> None:
        self._fleet.stopped.discard(node)
        self._to_register.add(node)
        self._resume(node)

    def _resume(self, name: str) -> None:
        self._wake[name].set()
        self._pods.reconsider()

    def _changed(self, node: Node) -> None:
        name = node.metadata.name
        if name not in self._wake:  # Someone else made it.
            return
        if name not in self._fleet.registered or node.readiness == "Unknown":
            self._wake[name].set()
        self._fleet.registered[name] = node
        self._pods.reconsider()

    def _gone(self, uid: str) -> None:
        registered = self._fleet.registered
        for name in [name for name, node in registered.items() if node.metadata.uid == uid]:
            del registered[name]

    async def _be_kubelet(self, name: str) -> None:
        wake = self._wake[name]
        while True:
            wake.clear()
            pause = self._period * random.uniform(0.9, 1)  # So that the nodes drift apart.
            try:
                async with self._in_flight:
                    if self._fleet.is_heard(name):
                        await self._beat(name)
            except Unanswered:
                pause = 0.5
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), pause)

    async def _beat(self, name: str) -> None:
        now = datetime.now(UTC)
        if name in self._to_register:
            await self._api.write(
                "POST", "/api/v1/nodes", rules.new_node(name, self._fleet.addresses[name], now)
            )
            self._to_register.discard(name)
        if (node := self._fleet.registered.get(name)) is None:
            return
        renewal = f"{_LEASES}/{name}?fieldManager=kubelet&force=true"
        await self._api.write("PATCH", renewal, rules.lease(node, now), APPLY)
        # Unknown is the node controller's word for silence. A test that sets False is left to it.
        if node.readiness == "Unknown":
            # The controller may mark the pods unready just after we have restored them, so we look again.
            self._revivals_left[name] = 3
            await self._api.write(
                "PATCH", f"/api/v1/nodes/{name}/status", {"status": rules.healthy_node(now)}, MERGE
            )
        if self._revivals_left[name]:
            await self._pods.restore_readiness(name)
            self._revivals_left[name] -= 1
