"""Operators that hold a Lease of our name in another namespace, and so are not excluded by ours.

We never fight one. Where what it manages overlaps with what we do, one side stands back: we do if it is
another program, and between two Trimtabs the one with the younger Lease does.
"""

import asyncio
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import structlog

from trimtab.kube import Api, ApiError, KubeError, Reflector, Store
from trimtab.kube.lease import LEASE, SCOPE, Lease
from trimtab.model import Key, Part, Resource, View, moment

SILENT_TERMS = 2
"""Lease durations without a renewal before a competitor counts as gone. Its standby may need a whole one."""
LONGEST_PAUSE = 5
"""Renewals of our own Lease show that the watch works. A longer gap may be the watch's fault."""

log = structlog.get_logger()


class _Container(Part, frozen=True):
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _PodSpec(Part, frozen=True):
    containers: tuple[_Container, ...] = ()


class _Pod(View, frozen=True):
    spec: _PodSpec = _PodSpec()


_POD = Resource("v1", "Pod", "pods", _Pod)


class Competitor(NamedTuple):
    lease: Key
    holder: str
    namespaces: frozenset[str]
    """Empty for all of them, which is also what is assumed when we cannot tell."""

    def __str__(self) -> str:
        scope = f"namespace {', '.join(sorted(self.namespaces))}" if self.namespaces else "every namespace"
        return (
            f"Another operator ({self.holder or 'between leaders'}) holds the Lease {self.lease} and manages "
            f"{scope}, so this one stands back there. Stop it, or narrow its --watch-namespace. If it "
            f"manages less than that, annotate its Lease with {SCOPE}=a,b."
        )


@dataclass(slots=True)
class _OtherLease:
    lease: Lease
    alive_until: float
    from_flags: frozenset[str] | None = None
    """The namespaces in its pod's arguments. None until that pod is read, which each renewal tries again."""


class Competitors:
    def __init__(
        self, api: Api, own: Key, namespaces: Sequence[str], clock: Callable[[], float], rng: random.Random
    ) -> None:
        self.prevailing: list[Competitor] = []
        self._api, self._own, self._namespaces, self._clock = api, own, frozenset(namespaces), clock
        self._others: dict[Key, _OtherLease] = {}
        self._heard_at = clock()
        self._listeners: list[Callable[[], None]] = []
        self._changed, self.leases = asyncio.Event(), Store[Lease]()
        self.leases.listen(self._lease_changed)
        self.reflector = Reflector(api, LEASE, self.leases, "", rng, optional=True, name=own.name)

    def claim(self, namespace: str) -> bool:
        """Whether a competitor that takes precedence over us manages this namespace."""
        return any(
            not competitor.namespaces or namespace in competitor.namespaces for competitor in self.prevailing
        )

    def on_change(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.reflector.run())
            while True:
                await self._changed.wait()
                self._changed.clear()
                await self.read_flags()

    async def read_flags(self) -> None:
        for each in list(self._others.values()):
            if each.from_flags is None:
                asked = each.lease
                found = await self._flags_of(asked)
                if each.lease.spec.holder_identity == asked.spec.holder_identity:
                    each.from_flags = found
        self._review()

    async def _flags_of(self, lease: Lease) -> frozenset[str] | None:
        """Reads which namespaces a holder manages from its pod, whose name begins the holder's identity."""
        if lease.declared_scope is not None:
            return None
        if not (name := (lease.spec.holder_identity or "").rpartition("_")[0]):
            return frozenset()
        try:
            pod = await self._api.get(_POD, Key(lease.key.namespace, name))
        except KubeError as error:
            return frozenset() if isinstance(error, ApiError) and error.code == 403 else None
        return _watched_by(pod.spec.containers if pod else ())

    def _extend_for_watch_gap(self) -> None:
        """Time in which our watch heard nothing does not count against a competitor."""
        gap = max(self._clock() - self._heard_at - LONGEST_PAUSE, 0)
        for each in self._others.values():
            each.alive_until += gap
        self._heard_at = self._clock()

    def _lease_changed(self, old: Lease | None, new: Lease | None) -> None:
        self._extend_for_watch_gap()
        if new is None and old is not None:
            self._others.pop(old.key, None)
        elif new is not None and new.key != self._own:
            before, term = self._others.get(new.key), max(new.spec.lease_duration_seconds or 0, 5)
            if before is None:  # Only here is its clock compared with ours.
                renewed_at = min(moment(new.spec.renew_time) or 0, self._clock())
                self._others[new.key] = _OtherLease(new, renewed_at + SILENT_TERMS * term)
            else:
                if new.spec.holder_identity != before.lease.spec.holder_identity:
                    before.from_flags = None
                if new.spec != before.lease.spec:
                    before.alive_until = self._clock() + SILENT_TERMS * term
                before.lease = new
        self._review()
        self._changed.set()

    def _review(self) -> None:
        live = (each for _, each in sorted(self._others.items()) if each.alive_until > self._heard_at)
        found = [_competitor(each) for each in live if self._prevails(each.lease)]
        found = [
            each
            for each in found
            if not (each.namespaces and self._namespaces) or each.namespaces & self._namespaces
        ]
        if found != self.prevailing:
            self.prevailing = found
            for competitor in found:
                log.warning(str(competitor))
            if not found:
                log.info("no other operator is in the way any more")
            for listener in self._listeners:
                listener()

    def _prevails(self, lease: Lease) -> bool:
        own = self.leases.objects.get(self._own)
        if own is None or not lease.is_trimtabs:
            return True
        return (lease.created_at, lease.key) < (own.created_at, own.key)


def _competitor(other: _OtherLease) -> Competitor:
    lease = other.lease
    declared = lease.declared_scope
    namespaces = (other.from_flags or frozenset()) if declared is None else _names(declared)
    return Competitor(lease.key, lease.spec.holder_identity or "", namespaces)


def _watched_by(containers: Iterable[_Container]) -> frozenset[str]:
    words = [
        part for each in containers for word in (*each.command, *each.args) for part in word.split("=", 1)
    ]
    values = {flag.lstrip("-"): value for flag, value in pairwise(words) if flag.startswith("-")}
    text = "" if "config" in values else values.get("watch-namespace", "")  # A config file overrules flags.
    return frozenset() if "$" in text else _names(text)


def _names(text: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, text.split(","))))
