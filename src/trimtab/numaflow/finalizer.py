"""The finalizer, which keeps a deleted rollout until what depends on it is gone, but not for ever."""

from collections.abc import Sequence

from trimtab.model import Custom, Resource, seconds, some
from trimtab.numaflow.labels import FINALIZER
from trimtab.planning import Cause, Observed, Reason
from trimtab.planning.plan import Change, Plan, set_finalizer
from trimtab.planning.status import encode, not_ready

TIMEOUT_SECONDS = 600


def add(kind: Resource[Custom], subject: Custom) -> list[Change]:
    return [] if FINALIZER in subject.metadata.finalizers else [set_finalizer(kind, subject, FINALIZER, True)]


def finalize(
    observed: Observed,
    kind: Resource[Custom],
    awaited: Sequence[str] = (),
    meanwhile: Sequence[Change] = (),
    on_timeout: Sequence[Change] = (),
) -> Plan:
    """Removes the finalizer once the objects that `awaited` names are gone, or the time is up."""
    subject = observed.subject
    if FINALIZER not in subject.metadata.finalizers:
        return Plan()
    if not awaited or "orphan" in subject.metadata.finalizers:
        return Plan([[set_finalizer(kind, subject, FINALIZER, False)]])
    deadline = seconds(subject.metadata.deletion_timestamp) + TIMEOUT_SECONDS
    if observed.now >= deadline:
        why = f"it waited {TIMEOUT_SECONDS // 60} minutes for {some(awaited)} to go"
        return Plan([on_timeout, [set_finalizer(kind, subject, FINALIZER, False, why, "Finalizer")]])
    cause = Cause(Reason.DELETING, f"It waits for {some(awaited)} to go.")
    return Plan([meanwhile], encode(subject, not_ready(observed, cause, spec_seen=False)), wake_at=deadline)
