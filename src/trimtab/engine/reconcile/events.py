"""Kubernetes Events, sent in the background. Under load some are dropped, so nothing depends on them."""

import asyncio
import itertools
import random
from collections.abc import Callable

import msgspec
import structlog

from trimtab.kube import Api, KubeError
from trimtab.model import EVENT, Json, Resource, View, clean, timestamp

MAX_WAITING = 10_000

log = structlog.get_logger()


class EventSink:
    def __init__(self, identity: str, clock: Callable[[], float], rng: random.Random) -> None:
        self._identity, self._clock, self._rng = identity, clock, rng
        # Warnings go first, and have room of their own when routine events have filled theirs.
        self._waiting: asyncio.PriorityQueue[tuple[bool, int, bytes]] = asyncio.PriorityQueue()
        self._serials = itertools.count()

    def emit(self, resource: Resource[View], subject: View, type: str, reason: str, message: str) -> None:
        routine = type == "Normal"
        if self._waiting.qsize() >= (MAX_WAITING if routine else 2 * MAX_WAITING):
            return
        now, namespace = timestamp(self._clock()), subject.metadata.namespace
        name = f"{subject.name[:200]}.{self._rng.getrandbits(64):x}"
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace},
            "involvedObject": resource.reference(subject) | {"namespace": namespace},
            "type": type,
            "reason": reason,
            "message": clean(message),
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "source": {"component": "trimtab"},
            "reportingComponent": "trimtab",
            "reportingInstance": self._identity,
        }
        self._waiting.put_nowait((routine, next(self._serials), msgspec.json.encode(event)))

    async def send_forever(self, api: Api) -> None:
        """Sends events one at a time, so that they do not compete with the real writes."""
        while True:
            event: Json = msgspec.json.decode((await self._waiting.get())[-1])
            try:
                await api.create(EVENT, event["metadata"]["namespace"], event)
            except KubeError as error:
                log.debug("dropped an event", reason=event["reason"], error=str(error))
