"""A pod network on which replies take time, and calls that change Ray can go wrong."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from tests.simulation.model.loop import later
from tests.simulation.model.ray import PodNetwork
from trimtab.engine.polling.dialer import BadReply

LATENCY = 0.02


class Mishap(NamedTuple):
    """The reply is lost, and Ray acts on the call all the same."""

    acts_after: float = 0


class FlakyNetwork(PodNetwork):
    """`mishaps` is shared by every caller. A call that changes something takes the first."""

    def __init__(self, kubelets, apis, mishaps):
        super().__init__(kubelets, apis)
        self._mishaps = mishaps

    async def _serve(self, head, call):
        try:
            if call.method != "GET" and self._mishaps:
                later(self._mishaps.pop(0).acts_after, self._act_unheard, head.session, call)
                raise BadReply("ServerDisconnectedError")
            return self._reply(head, call)
        finally:
            await asyncio.sleep(LATENCY)

    def _act_unheard(self, session, call):
        if session.alive:
            with suppress(BadReply):
                self._reply(session.head, call)
