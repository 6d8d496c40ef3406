"""One copy of what many objects have in common. The pods of a group differ in little but their names."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import force_setattr


@lru_cache(maxsize=4096)
def _first_of_its_like(value: object) -> object:
    return value


def share(part: Struct, *fields: str) -> None:
    """Replaces each of these fields by an equal value that was seen lately. Call it only while decoding."""
    for name in fields:
        force_setattr(part, name, _first_of_its_like(getattr(part, name)))


def share_values(texts: dict[str, str]) -> None:
    for key, text in texts.items():
        texts[key] = _first_of_its_like(text)  # type: ignore[assignment]
