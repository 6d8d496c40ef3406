"""What every planner uses: the context of a pass, its Plan, requests, dependent objects and status."""

from trimtab.planning.annotations import Annotation, json_state, text_state
from trimtab.planning.cause import Cause
from trimtab.planning.context import Context
from trimtab.planning.dependents import Dependent
from trimtab.planning.kind import Kind, Watch
from trimtab.planning.observed import Observed
from trimtab.planning.reasons import Reason
from trimtab.planning.status import READY, UP_TO_DATE, Condition, Status

__all__ = [
    "READY",
    "UP_TO_DATE",
    "Annotation",
    "Cause",
    "Condition",
    "Context",
    "Dependent",
    "Kind",
    "Observed",
    "Reason",
    "Status",
    "Watch",
    "json_state",
    "text_state",
]
