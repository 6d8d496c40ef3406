"""What must be true of a rollout before it is handed back to Numaplane."""

from collections.abc import Iterator

from trimtab.model import some
from trimtab.numaflow.annotations import EARLIER_PODS
from trimtab.numaflow.api.crds import RolloutStatus
from trimtab.numaflow.api.others import PIPELINE
from trimtab.numaflow.labels import State, state_of
from trimtab.numaflow.pausing import DRAIN_BACKOFF
from trimtab.numaflow.rollout.child import DEFINITION
from trimtab.numaflow.status import DRAINED
from trimtab.planning import READY, UP_TO_DATE, Observed
from trimtab.planning.dependents import RECEIPT
from trimtab.planning.status import INVALID_ANNOTATION, PAUSED, read

OUR_RECORDS = (DEFINITION.key, RECEIPT.key, EARLIER_PODS.key, DRAIN_BACKOFF.key)


def knows(_kind: str, condition: str) -> bool:
    """Whether Numaplane maintains a condition of this type too."""
    return condition not in (READY, UP_TO_DATE, DRAINED, PAUSED, INVALID_ANNOTATION)


def obstacles(observed: Observed) -> Iterator[str]:
    if strategy := read(observed.subject, RolloutStatus).upgrade_in_progress:
        yield f"An upgrade ({strategy}) is under way. Let it finish, or take the change back."
    if retired := [each.name for each in observed.owned(PIPELINE) if state_of(each) is State.RECYCLABLE]:
        yield f"Pipeline {some(retired)} has not drained, and Numaplane would in time delete it."
