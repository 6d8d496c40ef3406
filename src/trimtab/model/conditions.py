"""Status conditions, and the causes that they report."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from trimtab.model.meta import Json
from trimtab.model.text import clean

READY = "Ready"
ADVICE_MARK = " Next step: "


@dataclass(frozen=True, slots=True)
class Cause:
    """Why something is not as it should be, and what a person can do about it."""

    reason: str
    summary: str
    advice: str = ""
    transient: bool = False
    """Ordinary progress, such as a pod that is starting, rather than a fault."""

    @property
    def message(self) -> str:
        return f"{self.summary}{ADVICE_MARK}{self.advice}" if self.advice else self.summary


@dataclass(frozen=True, slots=True)
class Condition:
    type: str
    holds: bool | None
    """None is Unknown."""
    reason: str
    message: str = ""

    @classmethod
    def because(cls, type: str, holds: bool, cause: Cause) -> "Condition":
        return cls(type, holds, cause.reason, cause.message)


def timestamp(now: float) -> str:
    return _timestamp(int(now))


@lru_cache(maxsize=16)
def _timestamp(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat().replace("+00:00", "Z")


def find(status: Json, type: str) -> Json | None:
    return next((entry for entry in status.get("conditions") or () if entry.get("type") == type), None)


def holds(status: Json, type: str) -> bool:
    return (find(status, type) or {}).get("status") == "True"


def stored_in(status: Json) -> list[Condition]:
    truths = {"True": True, "False": False}
    return [
        Condition(each["type"], truths.get(each["status"]), each["reason"], each["message"])
        for each in status.get("conditions") or ()
    ]


def render(conditions: Iterable[Condition], stored: Json, generation: int, now: float) -> list[Json]:
    """The stored form. A condition keeps its transition time for as long as it keeps its truth."""
    rendered = []
    for condition in conditions:
        truth = "Unknown" if condition.holds is None else str(condition.holds)
        before = find(stored, condition.type) or {}
        since = before.get("lastTransitionTime") if before.get("status") == truth else None
        rendered.append(
            {
                "type": condition.type,
                "status": truth,
                "reason": condition.reason,
                "message": clean(condition.message, 2000),
                "lastTransitionTime": since or timestamp(now),
                "observedGeneration": generation,
            }
        )
    return rendered


def unready(stored: Json, cause: Cause, generation: int, now: float) -> Json:
    """A stored status with only Ready changed. For when there is no spec to derive the rest from."""
    ready = render([Condition.because(READY, False, cause)], stored, generation, now)
    others = [each for each in stored.get("conditions", ()) if each["type"] != READY]
    return stored | {"conditions": ready + others}


def cause_in(condition: Json) -> Cause:
    summary, _, advice = condition.get("message", "").partition(ADVICE_MARK)
    return Cause(condition.get("reason", ""), summary, advice)


def moment(text: str | None) -> float | None:
    """The reverse of `timestamp`."""
    return datetime.fromisoformat(text).timestamp() if text else None
