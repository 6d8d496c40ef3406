"""Why pods are not ready."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.model.asks import Ask
from trimtab.model.conditions import Cause, Condition


@dataclass(frozen=True, slots=True)
class Diagnosis:
    cause: Cause | None = None
    warnings: Sequence[Condition] = ()
    """Trouble worth a condition of its own, even while every pod is ready."""
    asks: Sequence[Ask] = ()
    wake_at: float | None = None
