"""The finalizer: a rollout outlasts what depends on it, but not for ever."""

from collections.abc import Sequence

from trimtab.model.core import Custom
from trimtab.model.meta import Resource, seconds
from trimtab.model.text import some
from trimtab.numaflow.labels import FINALIZER
from trimtab.planning.cause import Cause
from trimtab.planning.conditions import unready
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Change, Plan, set_finalizer
from trimtab.planning.reasons import Reason

PATIENCE_SECONDS = 600


def claim(kind: Resource[Custom], subject: Custom) -> list[Change]:
    return [] if FINALIZER in subject.metadata.finalizers else [set_finalizer(kind, subject, FINALIZER, True)]


def farewell(
    observed: Observed,
    kind: Resource[Custom],
    awaited: Sequence[str] = (),
    meanwhile: Sequence[Change] = (),
    failing_that: Sequence[Change] = (),
) -> Plan:
    """`awaited` names what should go first."""
    subject = observed.subject
    if FINALIZER not in subject.metadata.finalizers:
        return Plan()
    if not awaited or "orphan" in subject.metadata.finalizers:
        return Plan([[set_finalizer(kind, subject, FINALIZER, False)]])
    deadline = seconds(subject.metadata.deletion_timestamp) + PATIENCE_SECONDS
    if observed.now >= deadline:
        why = f"it waited {PATIENCE_SECONDS // 60} minutes for {some(awaited)} to go"
        return Plan([failing_that, [set_finalizer(kind, subject, FINALIZER, False, why, "Finalizer")]])
    cause = Cause(Reason.DELETING, f"It waits for {some(awaited)} to go.")
    status = unready(subject.stored_status(), cause, subject.metadata.generation, observed.now)
    return Plan([meanwhile], status, wake_at=deadline)
