"""Sends one write, and leaves the cache knowing what came of it."""

from dataclasses import dataclass

import msgspec

from trimtab.engine.reconcile.retry_state import RetryState
from trimtab.engine.watch.caches import Caches
from trimtab.kube import Api, ApiError
from trimtab.kube.api import lingers
from trimtab.model import Json, View
from trimtab.planning.plan import Change, Create, Delete, Patch, Recheck


class Stale(Exception):
    """The plan rested on an old view. That is routine: plan again."""


class NameTaken(Exception):
    """An object that is not ours has the name that we need."""


@dataclass(frozen=True, slots=True)
class Writer:
    api: Api
    caches: Caches

    async def write(self, subject: View, state: RetryState, change: Change) -> View | None:
        """Sends one write. For a patch, returns the object as it now is."""
        # Noted first, so that it stays noted if the reply is lost or our term ends meanwhile.
        entry, patched = (change.resource, change.key), None
        state.unconfirmed[entry] = None
        try:
            match change:
                case Create():
                    await self._create(subject, change)
                case Patch():
                    patched = await self._patch(change)
                case Delete():
                    await self._delete(change)
        except (Stale, NameTaken, ApiError) as error:
            if _is_certain(error):
                state.unconfirmed.pop(entry, None)
            raise
        state.unconfirmed.pop(entry, None)
        return patched

    async def read_back(self, state: RetryState) -> None:
        """Find out what became of unanswered writes, so that the next plan does not repeat them."""
        for entry in list(state.unconfirmed):
            try:
                await self.caches.refresh(self.api, *entry)
            except ApiError as error:
                if not _is_certain(error):
                    raise
            del state.unconfirmed[entry]

    async def recheck(self, check: Recheck) -> None:
        fresh = await self.caches.refresh(self.api, check.resource, check.key)
        if fresh is not None and not self.caches.store(check.resource).admits(fresh):
            fresh = None
        if (fresh and fresh.version) != (check.seen and check.seen.version):
            raise Stale

    async def _create(self, subject: View, create: Create) -> None:
        store = self.caches.store(create.resource)
        try:
            made = await self.api.create(create.resource, create.key.namespace, create.body, create.strict)
            store.learn(made)
            return
        except ApiError as error:
            if error.code != 409:
                raise
        existing = await self.caches.refresh(self.api, create.resource, create.key)
        if existing is not None and _is_loosely_owned(existing, subject):
            owner = msgspec.to_builtins(existing.metadata.owner_references[0]) | {"controller": True}
            changes: Json = {"metadata": {"ownerReferences": [owner]}}
            await self._patch(
                Patch(resource=create.resource, target=existing, changes=changes, if_unchanged=True, why="")
            )
        elif existing is not None and not _has_the_right_owner(existing, subject, create):
            raise NameTaken(f"{create.resource.kind} {existing.name} exists and belongs to something else")
        if existing is not None and not store.admits(existing):
            # Ours, but made by another operator without the label that our watch selects on.
            label = {store.label: create.body["metadata"]["labels"][store.label]}
            changes = {"metadata": {"labels": label}}
            await self._patch(Patch(resource=create.resource, target=existing, changes=changes, why=""))
        raise Stale

    async def _patch(self, patch: Patch) -> View:
        store, target = self.caches.store(patch.resource), patch.target
        preconditions: Json = {"uid": target.uid}
        if patch.if_unchanged:
            preconditions["resourceVersion"] = target.metadata.resource_version
        changes = patch.changes | {"metadata": patch.changes.get("metadata", {}) | preconditions}
        try:
            view = await self.api.patch(patch.resource, patch.key, changes, patch.subresource)
        except ApiError as error:
            # A patch for a replaced object is refused as an attempt to change the UID, with a 422.
            if error.code in (404, 409, 422):
                fresh = await self.caches.refresh(self.api, patch.resource, patch.key)
                if error.code == 409 or fresh is None or fresh.uid != target.uid:
                    raise Stale from error
            raise
        if view.terminating and not lingers(view):
            store.bury(view)
        else:
            store.learn(view)
        return view

    async def _delete(self, delete: Delete) -> None:
        store = self.caches.store(delete.resource)
        try:
            view = await self.api.delete(delete.resource, delete.key, delete.target.uid, delete.force)
        except ApiError as error:
            if error.code not in (404, 409):  # 409: the name now belongs to another UID.
                raise
            await self.caches.refresh(self.api, delete.resource, delete.key)
            raise Stale from error
        if view is None:
            store.bury(delete.target)
        else:
            store.learn(view)


def _is_loosely_owned(child: View, subject: View) -> bool:
    """Whether the subject is its only owner, but is not marked as its controller."""
    references = child.metadata.owner_references
    return [(each.uid, each.controller) for each in references] == [(subject.uid, False)]


def _has_the_right_owner(existing: View, subject: View, create: Create) -> bool:
    """Whether its owner is the subject, or the one that the create names."""
    meant = [each["uid"] for each in create.body["metadata"].get("ownerReferences", ())]
    return existing.controller is not None and existing.controller.uid in (subject.uid, *meant)


def _is_certain(error: Exception) -> bool:
    """Whether the write surely failed. After a server error, such as a timeout, it can still land."""
    return not isinstance(error, ApiError) or (error.code < 500 and error.code != 429)
