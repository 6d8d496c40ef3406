"""Reads and writes conditions in a status that is plain JSON. `status` replaces this."""

from collections.abc import Iterable

from trimtab.model.meta import Json, timestamp
from trimtab.model.text import clean
from trimtab.planning.cause import Cause, parse_released_message
from trimtab.planning.status import READY, Condition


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
                "reason": str(condition.reason),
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
    return parse_released_message(condition.get("reason", ""), condition.get("message", ""))
