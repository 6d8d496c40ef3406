"""The status fields that an installed CRD drops, as upstream's do with our additions."""

from collections.abc import Iterator

from trimtab.model import Json

Path = tuple[str, ...]


class Pruning:
    """Learns those fields from the replies to status writes, so that they are not written for ever."""

    def __init__(self) -> None:
        self._dropped: set[Path] = set()

    def is_futile(self, changes: Json) -> bool:
        """Whether the API server would drop all of a merge patch."""
        return all(any(path[: len(each)] == each for each in self._dropped) for path in _leaves(changes))

    def learn(self, sent: Json, stored: Json) -> None:
        """Notes what a write lost. Each write still has those fields, so a CRD that gains them is seen."""
        still_absent = {path for path in self._dropped if not _has(stored, path)}
        self._dropped = still_absent | set(_absent(sent, stored))


def _leaves(fields: Json, above: Path = ()) -> Iterator[Path]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name)


def _absent(sent: Json, stored: Json, above: Path = ()) -> Iterator[Path]:
    for name, value in sent.items():
        if value is not None and name not in stored:
            yield (*above, name)
        elif isinstance(value, dict) and isinstance(stored[name], dict):
            yield from _absent(value, stored[name], (*above, name))


def _has(fields: object, path: Path) -> bool:
    return not path or (isinstance(fields, dict) and path[0] in fields and _has(fields[path[0]], path[1:]))
