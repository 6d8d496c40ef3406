"""A Lease as a lock, following the same rules as client-go so that either side honours the other."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from math import ceil

from trimtab.kube.api import Api
from trimtab.kube.errors import ApiError
from trimtab.model import Json, Key, Part, Resource, View


class LeaseSpec(Part, frozen=True):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    lease_transitions: int | None = None
    renew_time: str | None = None


SCOPE = "trimtab/namespaces"
"""What the holder manages, with commas; empty means all. People set it on another program's Lease."""
WRITER, WRITERS_SCOPE = "trimtab/holder", "trimtab/holder-namespaces"
"""The last Trimtab to hold it, and what that manages. Another program keeps these when it takes the Lease."""


class Lease(View, frozen=True):
    spec: LeaseSpec = LeaseSpec()

    @property
    def is_trimtabs(self) -> bool:
        writer = self.metadata.annotations.get(WRITER)
        return writer is not None and self.spec.holder_identity in (writer, "", None)

    @property
    def declared_scope(self) -> str | None:
        return self.metadata.annotations.get(WRITERS_SCOPE if self.is_trimtabs else SCOPE)


LEASE = Resource("coordination.k8s.io/v1", "Lease", "leases", Lease)


class LeaseLock:
    def __init__(
        self,
        api: Api,
        key: Key,
        identity: str,
        duration: float,
        clock: Callable[[], float],
        namespaces: Sequence[str] = (),
    ) -> None:
        self._marks = {WRITER: identity, WRITERS_SCOPE: ",".join(namespaces)}
        self.key, self.identity = key, identity
        self._api, self._duration, self._clock = api, duration, clock
        self._seen: Lease | None = None
        self._seen_at = 0.0

    @property
    def holder(self) -> str:
        return (self._seen and self._seen.spec.holder_identity) or ""

    async def try_hold(self) -> bool:
        """Take or renew the lease. False means that somebody else has it."""
        if self.holder == self.identity and await self._write(self._claim()):
            return True
        self._see(await self._api.get(LEASE, self.key))
        return not self.free_in and await self._write(self._claim())

    async def release(self) -> None:
        # A renewal that was cut short may have landed, so the version that we remember will not do.
        self._see(await self._api.get(LEASE, self.key))
        if self.holder == self.identity:
            await self._write({"holderIdentity": "", "leaseDurationSeconds": 1})

    @property
    def free_in(self) -> float:
        """The seconds until another's hold ends, unless it is renewed."""
        if self._seen is None or self.holder in ("", self.identity):
            return 0
        # Timed from when we saw it change, since the holder's clock may differ from ours.
        unchanged_for = asyncio.get_running_loop().time() - self._seen_at
        return max((self._seen.spec.lease_duration_seconds or self._duration) - unchanged_for, 0)

    def _claim(self) -> Json:
        now = datetime.fromtimestamp(self._clock(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec: Json = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": ceil(self._duration),
            "renewTime": now,
        }
        if self.holder != self.identity:
            transitions = (self._seen.spec.lease_transitions or 0) + 1 if self._seen else 0
            spec |= {"acquireTime": now, "leaseTransitions": transitions}
        return spec

    async def _write(self, spec: Json) -> bool:
        try:
            if self._seen is None:
                body = {"apiVersion": LEASE.api_version, "kind": LEASE.kind, "spec": spec}
                body["metadata"] = {"name": self.key.name, "annotations": self._marks}
                self._see(await self._api.create(LEASE, self.key.namespace, body))
            else:
                metadata = {
                    "resourceVersion": self._seen.metadata.resource_version,
                    "annotations": self._marks,
                }
                self._see(await self._api.patch(LEASE, self.key, {"metadata": metadata, "spec": spec}))
        except ApiError as error:
            if error.code == 409 or (error.code == 404 and self._seen is not None):
                return False
            raise
        return True

    def _see(self, lease: Lease | None) -> None:
        if (lease and lease.spec) != (self._seen and self._seen.spec):
            self._seen_at = asyncio.get_running_loop().time()
        self._seen = lease
