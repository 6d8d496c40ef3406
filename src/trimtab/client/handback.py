"""Prepares objects for a return to KubeRay or Numaplane, and finds what blocks that."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from trimtab.client.catalogue import BY_FAMILY
from trimtab.client.errors import ClientError
from trimtab.client.listing import Listing
from trimtab.engine.reconcile.retry_state import RetryState
from trimtab.engine.reconcile.writer import Stale, Writer
from trimtab.install.family import Family
from trimtab.kube import Api
from trimtab.kube.lease import LEASE
from trimtab.model import Custom, Resource, View, clean, moment
from trimtab.numaflow import switching as numaplane
from trimtab.planning import Kind, Observed
from trimtab.planning.observed import PAUSED
from trimtab.planning.plan import Delete, Patch, annotate, write_status
from trimtab.ray import switching as kuberay

TRIES = 5

_Step = Callable[[Any], Patch | Delete | None]
"""Gives the write that one object still needs, so that it can be worked out again after a conflict."""


@dataclass(frozen=True, slots=True)
class Handback:
    """What a handback found, and whether it went ahead."""

    obstacles: list[str]
    """What must be dealt with first."""
    changes: list[str]
    applied: bool


async def hand_back(
    api: Api, families: Sequence[Family], namespace: str, dry_run: bool, on_change: Callable[[str], None]
) -> Handback:
    obstacles, writes = list[str](), list[tuple[Writer, _Step, Patch | Delete]]()
    for family in map(Family, families):
        obstacles += [] if dry_run else await _held_leases(api, family, namespace)
        kinds = [entry.kind for entry in BY_FAMILY[family]]
        listing = Listing(api, kinds, namespace)
        writer = Writer(api, listing.caches)
        for kind in kinds:
            for subject in await listing.load_all(kind):
                observed = listing.observe(kind, subject, time.time())
                found = _obstacles(family, kind, observed, listing)
                obstacles += (clean(f"{kind.resource.kind} {subject.key}: {each}") for each in found)
                steps = _steps(family, kind, observed)
                writes += ((writer, step, change) for step, view in steps if (change := step(view)))
    changes = [clean(f"{each.resource.kind} {each.key}: {each.why}") for _, _, each in writes]
    if dry_run or obstacles:
        return Handback(obstacles, changes, applied=False)
    for description, write in zip(changes, writes, strict=True):
        on_change(description)
        await _apply(*write)
    return Handback(obstacles, changes, applied=True)


async def _apply(writer: Writer, step: _Step, planned: Patch | Delete) -> None:
    """Takes the step on the object's latest version. After a conflict, the writer has read it again."""
    for _ in range(TRIES):
        latest = writer.caches.store(planned.resource).objects.get(planned.key)
        if latest is None or latest.uid != planned.target.uid or (change := step(latest)) is None:
            return
        with suppress(Stale):
            await writer.write(latest, RetryState(latest.uid), change)
            return
    message = f"{planned.resource.kind} {planned.key} keeps changing: stop whatever writes to it"
    raise ClientError(message, 409)


async def _held_leases(api: Api, family: Family, namespace: str) -> list[str]:
    found = []
    for lease in await api.list(LEASE, "", {"fieldSelector": f"metadata.name={family.lease}"}):
        expires_at = (moment(lease.spec.renew_time) or 0) + (lease.spec.lease_duration_seconds or 0)
        scope = lease.declared_scope
        overlaps = not namespace or not scope or namespace in scope.split(",")
        if lease.is_trimtabs and lease.spec.holder_identity and overlaps and expires_at > time.time():
            found.append(f"Trimtab still holds the Lease {lease.key}. Scale it to 0 first.")
    return found


def _obstacles(family: Family, kind: Kind, observed: Observed, listing: Listing) -> Iterator[str]:
    if observed.paused:
        yield f"Only Trimtab obeys {PAUSED}. Remove it, once the object may be acted on."
    is_ray = family is Family.RAY
    yield from kuberay.obstacles(kind.resource.kind, observed) if is_ray else numaplane.obstacles(observed)
    yield from (f"Cannot read {what}: {why}." for what, why in listing.unreadable(kind).items())


def _steps(family: Family, kind: Kind, observed: Observed) -> Iterator[tuple[_Step, View]]:
    upstream = kuberay if family is Family.RAY else numaplane
    yield partial(_remove_conditions, upstream.knows, kind.resource), observed.subject
    yield partial(_remove_annotations, upstream.OUR_RECORDS, kind.resource), observed.subject
    for resource in observed.children:
        for child in observed.owned(resource):
            yield partial(_remove_annotations, upstream.OUR_RECORDS, resource), child
            if resource.kind == "PodDisruptionBudget" and family is Family.RAY:
                yield partial(_remove_budget, resource), child


def _remove_conditions(
    upstream_knows: Callable[[str, str], bool], resource: Resource[View], subject: Custom
) -> Patch | None:
    # This edits the JSON, not a typed status, so that what upstream wrote stays exactly as it is.
    status = subject.stored_status()
    status.pop("causes", None)
    status.pop("lastValidSpec", None)
    if conditions := status.get("conditions"):
        status["conditions"] = [each for each in conditions if upstream_knows(resource.kind, each["type"])]
    return write_status(resource, subject, status, "our conditions go")


def _remove_annotations(keys: Sequence[str], resource: Resource[View], view: View) -> Patch | None:
    ours: dict[str, str | None] = {key: None for key in keys if key in view.metadata.annotations}
    why = "our records go, since they would be out of date on a return"
    return annotate(resource, view, ours, why) if ours else None


def _remove_budget(resource: Resource[View], budget: View) -> Delete:
    return Delete(resource=resource, target=budget, why="nothing would keep it up to date")
