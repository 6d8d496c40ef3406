"""One store for each type of object that any kind needs, and the reflectors that fill them."""

import asyncio
import random
from collections.abc import Callable, Sequence
from typing import Any, cast

from trimtab.kube import Api, Index, Reflector, Store
from trimtab.model import Key, Pod, Resource, View
from trimtab.model.meta import V


class Caches:
    """The stores and their reflectors. They run whether or not we lead, so a standby is ready."""

    def __init__(self, api: Api, namespaces: Sequence[str], rng: random.Random) -> None:
        self.unavailable: dict[Resource[View], str] = {}
        self._api, self._namespaces, self._rng = api, tuple(namespaces) or ("",), rng
        self._stores: dict[Resource[View], Store[Any]] = {}
        self._pods_by_node: dict[Resource[View], Index[Pod]] = {}
        self._reflectors: list[Reflector[Any]] = []
        self._availability_listeners: list[Callable[[], None]] = []

    def watch(
        self,
        resource: Resource[V],
        label: str = "",
        *,
        optional: bool = False,
        remedy: str = "",
        home: str = "",
    ) -> Store[V]:
        """The store for a type, which is watched from now on.

        An API with a `remedy` is one that the user is expected to install, so we keep looking for it.
        `home` is the one namespace to watch, in place of those that we manage.
        """
        if resource not in self._stores:
            scopes = (home,) if home or not resource.namespaced else self._namespaces
            store = self._stores[resource] = Store[V](label)
            self._reflectors += [
                Reflector(
                    self._api,
                    resource,
                    store,
                    scope,
                    self._rng,
                    optional=optional,
                    remedy=remedy,
                    persistent=bool(remedy),
                    on_availability=self._note_availability,
                )
                for scope in scopes
            ]
        if self._stores[resource].label != label:
            raise ValueError(f"two kinds watch {resource} under different labels")
        return self._stores[resource]

    def store(self, resource: Resource[V]) -> Store[V]:
        return cast("Store[V]", self._stores[resource])

    def pods_by_node(self, resource: Resource[View]) -> Index[Pod]:
        if resource not in self._pods_by_node:
            pods: Store[Pod] = self._stores[resource]
            self._pods_by_node[resource] = pods.index(lambda pod: pod.spec.node_name or None)
        return self._pods_by_node[resource]

    async def refresh(self, api: Api, resource: Resource[V], key: Key) -> V | None:
        """Read one object past the cache, and let the cache learn from it."""
        store = self.store(resource)
        cached = store.objects.get(key)  # Before asking: a 404 says nothing of what arrives meanwhile.
        fresh = await api.get(resource, key)
        if cached is not None and (fresh is None or fresh.uid != cached.uid):
            store.bury(cached)
        if fresh is not None:
            store.learn(fresh)
        return fresh

    def want(self, resource: Resource[View]) -> None:
        for reflector in self._reflectors:
            if reflector.resource == resource:
                reflector.want()

    def on_availability(self, listener: Callable[[], None]) -> None:
        self._availability_listeners.append(listener)

    def problems(self) -> list[str]:
        """What keeps the operator from being ready. Empty when nothing does."""
        return sorted(
            {
                reflector.absence or f"Still listing {reflector.resource}."
                for reflector in self._reflectors
                if not reflector.settled.is_set() or (reflector.absence and not reflector.optional)
            }
        )

    @property
    def lacks_essentials(self) -> bool:
        return any(each.absence and not each.optional for each in self._reflectors)

    async def filled(self) -> None:
        for reflector in self._reflectors:
            await reflector.settled.wait()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for reflector in self._reflectors:
                tasks.create_task(reflector.run())

    def _note_availability(self) -> None:
        self.unavailable = {each.resource: each.absence for each in self._reflectors if each.absence}
        for listener in self._availability_listeners:
            listener()
