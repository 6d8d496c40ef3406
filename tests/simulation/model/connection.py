"""One client's way to the model API server, and everything that can go wrong on it."""

import asyncio
import math
from collections import deque
from dataclasses import dataclass

from tests.simulation.model import rest
from tests.simulation.model.loop import later, now
from trimtab.kube.errors import Unreachable
from trimtab.kube.transport import ApiRequest, Reply

LATENCIES = (0.002, 0.003, 0.005, 0.01, 0.04)
CATCH_UP_SECONDS = 12
"""Enough for a client to back off, find its watch expired, back off again and list."""


@dataclass(slots=True)
class Exchange:
    """One request and its fate, which an observer may change until it is sealed."""

    request: ApiRequest
    route: rest.Route
    sent_at: float
    busy_since: float
    """The start of the unbroken run of requests that led to this one, so no later than its plan."""
    delay: float = 0
    """Extra time on the way there. The request lands even if its sender has long given up."""
    reply: Reply | None = None
    """Set beforehand, it stands in for the server, which then never sees the request."""
    reply_lost: bool = False
    landed_at: float = math.inf
    ended_at: float = math.inf
    """When its sender stopped waiting."""

    @property
    def landed_in_time(self):
        return self.landed_at < self.ended_at

    @property
    def is_write(self):
        return self.request.method != "GET" and not self.is_dry_run

    @property
    def is_dry_run(self):
        return "dryRun" in self.request.query

    def __str__(self):
        return f"{self.request.method} {'/'.join(filter(None, self.route[1:]))}"


class Connection:
    """Implements `Transport`."""

    def __init__(self, server, rng):
        self.exchanges = []
        self.on_send, self.on_land, self.on_reply = [], [], []
        """Observers, each called with the Exchange."""
        self.severed = False
        self._server, self._rng = server, rng
        self._thaws_at = 0.0
        self._lags = {}
        self._streams = []
        self._blind_spells = []
        self._last_run, self._throttled = (-1.0, 0.0), {}

    def view_dates_from(self, moment, plural):
        """The earliest time that a cache of this resource may have shown at `moment`."""
        for began, ended, only in reversed(self._blind_spells):
            if only in (None, plural) and began <= moment <= ended + CATCH_UP_SECONDS:
                moment = began
        return moment

    # Faults.

    def freeze(self, seconds):
        """Nothing gets through, and then everything does."""
        self._thaws_at = max(self._thaws_at, now() + seconds)
        self.note_blindness(seconds)

    def hold_watch(self, plural, seconds):
        self.note_blindness(seconds, plural)
        self._lags[plural] = max(self._lags.get(plural, 0), now() + seconds)

    def break_watches(self):
        """Events that are still on their way are lost."""
        self.note_blindness(0)
        self._lags.clear()
        for stream in self._streams:
            stream.reset()

    def send_bookmarks(self):
        for stream in self._streams:
            stream.watch.bookmark()

    def note_blindness(self, seconds, plural=None):
        self._blind_spells.append((now(), now() + seconds, plural))

    # Transport.

    async def send(self, request):
        if self.severed:
            raise Unreachable("the connection is closed")
        exchange = Exchange(request, rest.route(request.path), now(), self._busy_since(request))
        self.exchanges.append(exchange)
        for observe in self.on_send:
            observe(exchange)
        answered = asyncio.get_running_loop().create_future()
        later(self._travel_time() + exchange.delay, self._land, exchange, answered)
        try:
            await answered
            if exchange.reply_lost:
                raise Unreachable("the connection was reset")
            for observe in self.on_reply:
                observe(exchange)
            return exchange.reply
        finally:
            self._end(exchange)

    async def stream(self, request):
        if self._thaws_at > now():
            await asyncio.sleep(self._thaws_at - now())
        plural = rest.route(request.path).plural
        stream = _Stream(self._server, request, lambda: max(self._thaws_at, self._lags.get(plural, 0)))
        self._streams.append(stream)
        try:
            while line := await stream.next():
                yield line
        finally:
            self._streams.remove(stream)
            stream.close()

    def _busy_since(self, request):
        if first_try := self._throttled.get(id(request)):  # Waiting as the server asked breaks no run.
            return first_try.busy_since
        ended_at, began_at = self._last_run
        return began_at if ended_at == now() else now()

    def _end(self, exchange):
        exchange.ended_at = now()
        if exchange.reply and exchange.reply.code == 429:
            self._throttled[id(exchange.request)] = exchange
        ended_at, began_at = self._last_run
        self._last_run = (now(), min(exchange.busy_since, began_at if ended_at == now() else math.inf))

    def _travel_time(self):
        return max(self._thaws_at - now(), 0) + self._rng.choice(LATENCIES)

    def _land(self, exchange, answered):
        storage = self._server.storage
        storage.author, exchange.landed_at = exchange, now()
        exchange.reply = exchange.reply or rest.serve(self._server, exchange.request)
        storage.author = None
        for observe in self.on_land:
            observe(exchange)
        later(self._travel_time(), _resolve, answered)


class _Stream:
    def __init__(self, server, request, held_until):
        self._lines, self._held_until = deque(), held_until
        self._arrived, self._broken = None, False
        self.watch = rest.Watch(server, request, self._push)
        self._timeout = later(int(request.query.get("timeoutSeconds", 3600)), self._finish)

    async def next(self):
        while not self._broken:
            wait = self._held_until() - now()
            if self._lines and wait <= 0:
                return self._lines.popleft()
            self._arrived = asyncio.get_running_loop().create_future()
            if self._lines:
                later(wait + 0.001, _resolve, self._arrived)
            await self._arrived
        raise Unreachable("the connection was reset")

    def reset(self):
        self._broken = True
        _resolve(self._arrived)

    def close(self):
        self._timeout.cancel()
        self.watch.close()

    def _push(self, line):
        self._lines.append(line)
        if len(self._lines) == 1:
            _resolve(self._arrived)

    def _finish(self):
        self.watch.bookmark()
        self._push(None)


def _resolve(future):
    if future is not None and not future.done():
        future.set_result(None)
