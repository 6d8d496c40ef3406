"""The one status builder. Each kind's status is a typed `Status`, which the CRD is generated from too."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec.structs import replace

from trimtab.model import Custom, Json, Part, Resource, View, as_datetime, clean, fingerprint
from trimtab.model.schema import Conditions, ObservedGeneration, StoredCondition, Truth, doc
from trimtab.planning.cause import ADVICE_MARK, Cause, parse_legacy_message
from trimtab.planning.observed import PAUSE, Observed
from trimtab.planning.plan import Patch, write_status
from trimtab.planning.reasons import Reason

READY, UP_TO_DATE, PAUSED = "Ready", "UpToDate", "Paused"
INVALID_ANNOTATION = "InvalidAnnotation"
"""`mistakes.reporting` alone adds and removes this condition."""
MAX_MESSAGE = 2000

_TRUTHS: dict[bool | None, Truth] = {True: "True", False: "False", None: "Unknown"}
_ABOUT = ("pod", "container", "node", "field", "detail", "quote")


@dataclass(frozen=True, slots=True)
class Condition:
    """A condition as a planner decides it. `build` adds its time and generation."""

    type: str
    holds: bool | None
    """None is Unknown."""
    reason: Reason
    message: str = ""
    cause: Cause | None = None

    @classmethod
    def because(cls, type: str, holds: bool | None, cause: Cause) -> "Condition":
        return cls(type, holds, cause.reason, cause.message, cause)


class StoredCause(Part, frozen=True):
    """What a condition's message says, for programs."""

    message_hash: Annotated[str, doc("Of that message. If it differs, this entry is out of date.")] = ""
    wait: Annotated[bool, doc("True for ordinary progress, false for a fault.")] = False
    advice: Annotated[str, doc("The next step.")] = ""
    pod: Annotated[str, doc("The pod that it is about.")] = ""
    container: Annotated[str, doc("The container that it is about.")] = ""
    node: Annotated[str, doc("The node that it is about.")] = ""
    field: Annotated[str, doc("The field of the manifest that it is about.")] = ""
    detail: Annotated[str, doc("What Kubernetes said.")] = ""
    quote: Annotated[str, doc("The error that was recognised in the container's log.")] = ""


class Status(Part, frozen=True):
    """The fields that the statuses of all kinds have."""

    conditions: Conditions = ()
    causes: Annotated[dict[str, StoredCause], doc("By the type of the condition.")] = {}
    observed_generation: ObservedGeneration = 0

    def condition(self, type: str) -> StoredCondition | None:
        return next((each for each in self.conditions if each.type == type), None)

    def holds(self, type: str) -> bool:
        return (found := self.condition(type)) is not None and found.status == "True"

    def reason_of(self, type: str) -> str:
        return found.reason if (found := self.condition(type)) else ""

    def cause(self, type: str = READY) -> Cause | None:
        """The cause that a condition was built from, whether or not the condition holds."""
        found, entry = self.condition(type), self.causes.get(type)
        if found is None:
            return None
        if entry is None or entry.message_hash != fingerprint(found.message):
            return parse_legacy_message(found.reason, found.message)
        summary = found.message.removesuffix(ADVICE_MARK + entry.advice)
        about = {name: getattr(entry, name) for name in _ABOUT}
        return Cause(Reason(found.reason), summary, entry.advice, entry.wait, **about)

    def conditions_except(self, *types: str) -> list[Condition]:
        """The stored conditions that a pass wants to keep as they are, apart from those that `build` adds."""
        kept = []
        for each in self.conditions:
            if each.type not in (*types, PAUSED, INVALID_ANNOTATION):
                holds = None if each.status == "Unknown" else each.status == "True"
                cause = self.cause(each.type) if each.type in self.causes else None
                kept.append(Condition(each.type, holds, Reason(each.reason), each.message, cause))
        return kept

    def urgent_fields(self) -> object:
        """The part that clients or other planners wait for. A change of it is written without delay."""
        return None


S = TypeVar("S", bound=Status)


def read(subject: Custom, type: type[S]) -> S:
    """An object's stored status. A field that does not fit its type counts as absent."""
    with suppress(msgspec.ValidationError):
        return msgspec.json.decode(subject.status, type=type)
    legible = {}
    for name, value in subject.stored_status().items():
        with suppress(msgspec.ValidationError):
            msgspec.convert({name: value}, type)
            legible[name] = value
    return msgspec.convert(legible, type)


def build(observed: Observed, status: S, conditions: Iterable[Condition]) -> S:
    """Completes a status with its conditions, their causes, the generation and the time of the change."""
    stored, now = read(observed.subject, type(status)), as_datetime(observed.now)
    generation = observed.subject.metadata.generation
    rendered, causes = [], {}
    for each in (*conditions, *([Condition.because(PAUSED, True, PAUSE)] if observed.paused else ())):
        rendered.append(_render(each, stored, now, generation))
        if each.cause:
            causes[each.type] = _render_cause(each.cause, rendered[-1].message)
    if mistake := stored.condition(INVALID_ANNOTATION):
        rendered.append(mistake)
        causes |= {type: each for type, each in stored.causes.items() if type == INVALID_ANNOTATION}
    status = replace(status, conditions=tuple(rendered), causes=causes, observed_generation=generation)
    if not hasattr(stored, "last_update_time"):
        return status
    status = replace(status, last_update_time=stored.last_update_time)
    # KubeRay's CRDs drop `causes`. If that counted as a change, the status would be written for ever.
    is_unchanged = replace(status, causes=stored.causes) == stored
    return status if is_unchanged else replace(status, last_update_time=now)


def _render(condition: Condition, stored: Status, now: datetime, generation: int) -> StoredCondition:
    before, truth = stored.condition(condition.type), _TRUTHS[condition.holds]
    since = (before.last_transition_time if before and before.status == truth else None) or now
    message = clean(condition.message, MAX_MESSAGE)
    return StoredCondition(condition.type, truth, str(condition.reason), message, since, generation)


def _render_cause(cause: Cause, message: str) -> StoredCause:
    texts = {name: clean(text) for name in ("advice", *_ABOUT) if (text := getattr(cause, name))}
    return StoredCause(fingerprint(message), cause.transient, **texts)


def with_condition(observed: Observed, encoded: Json, condition: Condition) -> Json:
    """An encoded status with one more condition, which takes the place of any of its type."""
    subject, type = observed.subject, condition.type
    new = _render(condition, read(subject, Status), as_datetime(observed.now), subject.metadata.generation)
    by_type = {each.get("type"): each for each in encoded.get("conditions", ())} | {type: _json(new)}
    cause = {type: _json(_render_cause(condition.cause, new.message))} if condition.cause else {}
    return encoded | {"conditions": list(by_type.values()), "causes": encoded.get("causes", {}) | cause}


def without(encoded: Json, type: str) -> Json:
    """An encoded status without one of its conditions."""
    conditions = [each for each in encoded.get("conditions", ()) if each.get("type") != type]
    causes = {name: each for name, each in encoded.get("causes", {}).items() if name != type}
    rest = encoded | {"conditions": conditions, "causes": causes}
    return {name: value for name, value in rest.items() if value or name not in ("conditions", "causes")}


def not_ready(
    observed: Observed, cause: Cause, *, spec_seen: bool = True, type: type[Status] = Status
) -> Status:
    """The stored status with only Ready changed, for a pass that cannot work out the rest.

    Without `spec_seen`, no other `observedGeneration` advances, or Argo CD would take the spec for applied.
    """
    stored = read(observed.subject, type)
    ready = Condition.because(READY, False, cause)
    if spec_seen:
        return build(observed, stored, [ready, *stored.conditions_except(READY)])
    new, others = build(observed, stored, [ready]), [each for each in stored.conditions if each.type != READY]
    causes = stored.causes | {READY: new.causes[READY]}
    return replace(stored, conditions=(new.conditions[0], *others), causes=causes)


def encode(subject: Custom, status: Status) -> Json:
    """The JSON to store. Stored fields that the status's type does not declare are kept."""
    declared = status.__struct_encode_fields__
    others = {name: value for name, value in subject.stored_status().items() if name not in declared}
    encoded = {**others, **_json(status)}
    if not status.observed_generation:  # Generations start at 1, so no spec has been seen yet.
        del encoded["observedGeneration"]
    return encoded


def write(
    resource: Resource[View], subject: Custom, status: Status, why: str = "", noun: str = ""
) -> list[Patch]:
    """A stage that stores the status, for a pass that must record intent first. Empty if nothing differs."""
    return [*filter(None, [write_status(resource, subject, encode(subject, status), why, noun)])]


def _json(value: Any) -> Any:
    """Like `msgspec.to_builtins`, but without empty fields. A zero is not empty: clients read the counts."""
    if isinstance(value, dict):
        return {name: _json(item) for name, item in value.items()}
    if not isinstance(value, Part):
        return msgspec.to_builtins(list(value) if isinstance(value, tuple) else value)
    fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
    return {name: _json(item) for name, item in fields if not _is_empty(item)}


def _is_empty(value: object) -> bool:
    return value == type(value)() if isinstance(value, Part) else value in (None, "", (), {})
