"""The one codec for annotations: the settings that users write, and the state that Trimtab stores.

Each is declared once, beside the code that uses it. `make docs` writes docs/reference/annotations.md from
the declarations. A stored form must never change, because running clusters hold it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from trimtab.model import Problem, View, fingerprint

T = TypeVar("T")

DECLARED: dict[tuple[str, str], "Annotation[Any]"] = {}
"""By key and kind of object."""


class UidChecksum(NamedTuple):
    """A digest of a value and its object's UID, by which an edited or copied value is ignored."""

    add: Callable[[str, str], str]
    """From the UID and the value's text to the stored text."""
    strip: Callable[[str], str]


CHECKSUM_IN_FRONT = UidChecksum(
    lambda uid, text: f"{fingerprint(uid, text)} {text}", lambda text: text.partition(" ")[2]
)
CHECKSUM_AT_END = UidChecksum(
    lambda uid, text: f"{text}/{fingerprint(uid, *text.split('/'))}", lambda text: text.rpartition("/")[0]
)


@dataclass(frozen=True, slots=True)
class Annotation(Generic[T]):
    key: str
    parse: Callable[[str], T]
    """Raises ValueError, with words that suit a message to the user."""
    default: T
    on: str = ""
    """The kinds of object that have it."""
    meaning: str = ""
    render: Callable[[Any], str] | None = None
    """Set for state that Trimtab writes. The others are settings."""
    checksum: UidChecksum | None = None

    def __post_init__(self) -> None:
        DECLARED[self.key, self.on] = self

    def read(self, view: View) -> T:
        """The value, or the default if it is absent or unreadable. `problems` says what is wrong with it."""
        try:
            return self._decode(view)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return self.default

    def problems(self, view: View) -> Iterator[Problem]:
        try:
            self._decode(view)
        except ValueError as error:
            yield Problem(self.field, str(error))

    def encode(self, view: View, value: T | None) -> dict[str, str | None]:
        """The change to the object's annotations that stores this value. None removes it."""
        text = None if value is None else (self.render or str)(value)
        return {self.key: self.checksum.add(view.uid, text) if self.checksum and text else text}

    @property
    def field(self) -> str:
        return f"metadata.annotations.{self.key}"

    def _decode(self, view: View) -> T:
        if (stored := view.metadata.annotations.get(self.key)) is None:
            return self.default
        text = self.checksum.strip(stored) if self.checksum else stored
        return (
            self.default
            if self.checksum and self.checksum.add(view.uid, text) != stored
            else self.parse(text)
        )


def json_state(
    key: str, type: Any, default: T, on: str, meaning: str, checksum: UidChecksum | None = None
) -> Annotation[T]:
    """Declares state that is stored as JSON."""
    decoder = msgspec.json.Decoder(type)
    return Annotation(
        key, decoder.decode, default, on, meaning, lambda v: msgspec.json.encode(v).decode(), checksum
    )


def text_state(key: str, on: str, meaning: str) -> str:
    """Declares state that is plain text and needs no decoding. Returns its key."""
    return Annotation(key, str, "", on, meaning, str).key


def switch(true: str, false: str) -> Callable[[str], bool]:
    """A parser for a setting that has two values."""

    def parse(text: str) -> bool:
        if text not in (true, false):
            raise ValueError(f"{text!r} must be {true} or {false}")
        return text == true

    return parse
