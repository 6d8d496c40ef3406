"""Lists and watches the objects of every kind, and sums each up from its stored status alone."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from trimtab.client import causes
from trimtab.client.catalogue import EVERY_KIND, KINDS, Entry
from trimtab.client.errors import ClientError
from trimtab.kube import Api, ApiError, Reflector, Store
from trimtab.model import Custom, clean
from trimtab.planning.status import read
from trimtab.ray.api.job import RayCronJobStatus


class Summary(causes.Printable, frozen=True):
    """One object in a listing."""

    kind: str
    namespace: str
    name: str
    ready: bool | None
    """None if the status does not say, or describes an older spec."""
    message: str
    """Why it is not ready, or else its warnings."""
    progress: str
    created_at: float


@dataclass(frozen=True, slots=True)
class Fleet:
    """The objects of every kind, as they were listed."""

    namespace: str
    """Empty for all namespaces."""
    objects: list[Summary]
    errors: list[str]
    """A line for each kind that could not be listed."""
    _listed: list[tuple[Entry, list[Custom]]] = field(repr=False)


async def list_fleet(api: Api, namespace: str) -> Fleet:
    """Leaves out a kind that is not installed or not allowed, and fails only if that leaves none."""
    listed, errors = [], []
    for entry in EVERY_KIND:
        try:
            listed.append((entry, await api.list(entry.kind.resource, namespace)))
        except ApiError as error:
            # Someone who uses only Ray has no rights to the other kinds, and need not be told so.
            if error.code != 404 and (error.code != 403 or entry in KINDS):
                errors.append(ClientError(clean(f"cannot list {entry.kind.resource}: {error}"), error.code))
    if not listed:
        missing = ClientError("the CRDs are not installed: trimtab crds | kubectl apply -f -", 404)
        raise errors[0] if errors else missing
    objects = [summarise(entry, each) for entry, subjects in listed for each in subjects]
    return Fleet(namespace, objects, list(map(str, errors)), listed)


async def watch_fleet(api: Api, fleet: Fleet, on_change: Callable[[Summary], None]) -> None:
    async def watch(entry: Entry, known: list[Custom]) -> None:
        def changed(old: Custom | None, new: Custom | None) -> None:
            if subject := new or old:
                on_change(summarise(entry, subject, deleted=new is None))

        store = Store[Custom]()
        for subject in known:  # So that an object deleted before the watch begins is still reported.
            store.learn(subject)
        store.listen(changed)
        await Reflector(api, entry.kind.resource, store, fleet.namespace, random.Random()).run()

    await asyncio.gather(*(watch(*each) for each in fleet._listed))


def summarise(entry: Entry, subject: Custom, deleted: bool = False) -> Summary:
    ready, message = (False, "Deleted") if deleted else _state(subject)
    progress = clean(entry.progress(subject), 40)
    return Summary(entry.kind.resource.kind, *subject.key, ready, message, progress, subject.created_at)


def _state(subject: Custom) -> tuple[bool | None, str]:
    if subject.terminating:
        return False, "Deleting"
    if (cause := causes.readiness(subject)) is None:
        if read(subject, RayCronJobStatus).last_schedule_time:
            return None, "It has no Ready condition, which only Trimtab's CRD keeps."
        return None, "No operator has written a Ready condition."
    if not causes.is_current(subject):
        return None, "The operator has not seen the latest spec."
    shown = causes.warnings(subject) if cause.ready else [cause]
    return cause.ready, " ".join(f"{each.reason}: {each.summary}" for each in shown)
