"""What a kind sees around an object, such as its configuration and the objects that it takes turns with."""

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
        secondary: Sequence[SecondaryWatch],
        caches: Caches,
        subjects: Store[Custom],
        wake: Callable[..., None],
    ) -> None:
        self._subjects, self._wake = subjects, wake
        self._indices: list[tuple[Resource[View], Index[View]]] = []
        if secondary:
            self._residents = subjects.index(lambda subject: subject.metadata.namespace)
        for each in secondary:
            watch = each.watch
            store = caches.watch(
                watch.resource, watch.label, optional=watch.optional, remedy=watch.remedy, home=each.home
            )
            reach = partial(_reach, each)
            self._indices.append((watch.resource, store.index(reach)))
            store.listen(partial(self._changed, reach))

    def of(self, key: Key) -> dict[Resource[View], list[View]]:
        return {resource: index[key.namespace] + index[_EVERYWHERE] for resource, index in self._indices}

    def _changed(self, reach: Callable[[View], str], old: View | None, new: View | None) -> None:
        namespace = next(reach(view) for view in (new, old) if view)
        subjects = self._residents[namespace] if namespace else self._subjects.objects.values()
        self._wake(*(subject.key for subject in subjects))


def _reach(secondary: SecondaryWatch, view: View) -> str:
    """The namespace whose subjects see this object."""
    return _EVERYWHERE if secondary.home else view.metadata.namespace
