"""Bind, start and remove pods. A pod at rest costs only its UID in memory."""

import asyncio
from datetime import UTC, datetime

from trimtab.sandbox.api import MERGE, STRATEGIC_MERGE, Api, Unanswered
from trimtab.sandbox.simulated import rules
from trimtab.sandbox.simulated.fleet import Fleet
from trimtab.sandbox.simulated.rules import Json, Step
from trimtab.sandbox.simulated.views import Pod

_WORKERS = 32


class Pods:
    def __init__(self, api: Api, fleet: Fleet) -> None:
        self._api = api
        self._fleet = fleet
        self._queue: asyncio.Queue[str] = asyncio.Queue()
        self._due: dict[str, Pod] = {}  # The latest view of each pod that needs a step, by UID.
        self._taken: set[str] = set()  # In the queue, or with a worker.
        self._started: set[str] = set()

    def start(self, tasks: asyncio.TaskGroup) -> None:
        tasks.create_task(self._api.follow("/api/v1/pods", Pod, self._changed, self._gone))
        for _ in range(_WORKERS):
            tasks.create_task(self._work())

    def reconsider(self) -> None:
        """Look again at the pods that wait for a node."""
        for uid in self._due.keys() - self._taken:
            self._enqueue(uid)

    async def restore_readiness(self, node: str) -> None:
        """Undo what the node controller did to a silent node's pods, as a returning kubelet does."""
        pods, _ = await self._api.list("/api/v1/pods", Pod, fieldSelector=f"spec.nodeName={node}")
        for pod in pods:
            if (pod.condition("ContainersReady"), pod.condition("Ready")) == ("True", "False"):
                await self._report(pod, rules.ready_again(datetime.now(UTC)), STRATEGIC_MERGE)

    def _changed(self, pod: Pod) -> None:
        uid = pod.metadata.uid
        if self._next_step(pod):
            self._due[uid] = pod
            self._enqueue(uid)
        else:
            self._due.pop(uid, None)

    def _gone(self, uid: str) -> None:
        self._due.pop(uid, None)
        self._started.discard(uid)

    def _next_step(self, pod: Pod) -> Step | None:
        return rules.next_step(pod, started=pod.metadata.uid in self._started)

    def _enqueue(self, uid: str) -> None:
        if uid not in self._taken:
            self._taken.add(uid)
            self._queue.put_nowait(uid)

    async def _work(self) -> None:
        while True:
            uid = await self._queue.get()
            # The watch may bring a newer view of the pod while a step is on its way.
            while pod := self._due.get(uid):
                try:
                    if not await self._advance(pod):
                        break
                except Unanswered:
                    await asyncio.sleep(0.5)
                    continue
                if self._due.get(uid) is pod:
                    del self._due[uid]
            self._taken.discard(uid)

    async def _advance(self, pod: Pod) -> bool:
        """Take the pod's next step. Returns False, having awaited nothing, if it must wait for a node."""
        step = self._next_step(pod)
        if step is Step.BIND:
            return await self._bind(pod)
        if step and not self._fleet.is_alive(pod.spec.node_name):
            return False
        if step is Step.START:
            host = self._fleet.addresses[pod.spec.node_name]
            address = self._fleet.new_pod_address(pod.spec.node_name)
            status = rules.running_pod(pod, address, host, datetime.now(UTC))
            if await self._report(pod, status, MERGE):
                self._started.add(pod.metadata.uid)
        elif step is Step.REMOVE:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.metadata.uid}}
            await self._api.write("DELETE", pod.path, options)
        return True

    async def _bind(self, pod: Pod) -> bool:
        if node := self._fleet.choose(pod):
            binding = {
                "metadata": {"name": pod.metadata.name, "uid": pod.metadata.uid},
                "target": {"name": node},
            }
            await self._api.write("POST", f"{pod.path}/binding", binding)
            return True
        if pod.unschedulable:
            return False
        await self._report(pod, rules.unschedulable(len(self._fleet.registered), datetime.now(UTC)), MERGE)
        return True

    async def _report(self, pod: Pod, status: Json, kind: str) -> bool:
        # The UID keeps a late report off a successor that has the same name.
        patch = {"metadata": {"uid": pod.metadata.uid}, "status": status}
        return await self._api.write("PATCH", f"{pod.path}/status", patch, kind)
