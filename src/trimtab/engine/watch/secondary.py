"""Secondary watches: objects that a planner reads but does not own, such as its ConfigMaps."""

from collections.abc import Callable, Sequence
from functools import partial

from trimtab.engine.watch.caches import Caches
from trimtab.kube.store import Index, Store
from trimtab.model.core import Custom
from trimtab.model.meta import Key, Resource, View
from trimtab.planning.kind import SecondaryWatch

_EVERYWHERE = ""


class SecondaryIndex:
    def __init__(
        self,
        watches: Sequence[SecondaryWatch],
        caches: Caches,
        subjects: Store[Custom],
        wake: Callable[..., None],
    ) -> None:
        self._subjects, self._wake = subjects, wake
        self._indices: list[tuple[Resource[View], Index[View]]] = []
        if watches:
            self._by_namespace = subjects.index(lambda subject: subject.metadata.namespace)
        for each in watches:
            watch = each.watch
            store = caches.watch(
                watch.resource, watch.label, optional=watch.optional, remedy=watch.remedy, home=each.home
            )
            namespace_of = partial(_namespace_of, each)
            self._indices.append((watch.resource, store.index(namespace_of)))
            store.listen(partial(self._changed, namespace_of))

    def of(self, key: Key) -> dict[Resource[View], list[View]]:
        return {resource: index[key.namespace] + index[_EVERYWHERE] for resource, index in self._indices}

    def _changed(self, namespace_of: Callable[[View], str], old: View | None, new: View | None) -> None:
        namespace = next(namespace_of(view) for view in (new, old) if view)
        subjects = self._by_namespace[namespace] if namespace else self._subjects.objects.values()
        self._wake(*(subject.key for subject in subjects))


def _namespace_of(secondary: SecondaryWatch, view: View) -> str:
    """The namespace whose subjects see this object."""
    return _EVERYWHERE if secondary.home else view.metadata.namespace
