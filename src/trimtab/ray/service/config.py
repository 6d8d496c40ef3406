"""A Serve config. Ray validates it, and we need only the names of its applications."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec

from trimtab.model import yamltext
from trimtab.model.meta import Part
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason

FIELD = "spec.serveConfigV2"
ADVICE = "Correct it. What is running stays as it is."


class _Application(Part, frozen=True):
    name: str = "default"


class _Outline(Part, frozen=True):
    applications: tuple[_Application, ...]


@dataclass(frozen=True, slots=True)
class Config:
    json: str
    applications: tuple[str, ...]

    @classmethod
    def from_json(cls, text: str) -> "Config":
        """Raises ValueError."""
        try:
            outline = msgspec.json.decode(text, type=_Outline)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(str(error)) from None
        return cls(text, tuple(each.name for each in outline.applications))

    def at_capacity(self, percent: int | None) -> bytes:
        if percent is None:
            return self.json.encode()
        return msgspec.json.encode(msgspec.json.decode(self.json) | {"target_capacity": percent})


@lru_cache(maxsize=1024)
def read(text: str) -> Config | Cause:
    """Parses `spec.serveConfigV2`, or says what is wrong with it."""
    try:
        return Config.from_json(msgspec.json.encode(yamltext.read_mapping(text), order="sorted").decode())
    except ValueError as error:
        return Cause(
            Reason.INVALID_SERVE_CONFIG, f"{FIELD}: {error}.", ADVICE, field=FIELD, detail=str(error)
        )
