"""What stands between a rollout and its return to Numaplane."""

from collections.abc import Iterator

from trimtab.model.text import some
from trimtab.numaflow import labels, mirror, pausing, status
from trimtab.numaflow.api.others import PIPELINE
from trimtab.numaflow.labels import State
from trimtab.numaflow.rollout import child, definition, recycling
from trimtab.planning.observed import PAUSE, Observed

OUR_RECORDS = (definition.ANNOTATION, mirror.RECEIPT, child.EARLIER_PODS, pausing.RESPITE)


def knows(_kind: str, condition: str) -> bool:
    return condition not in ("Ready", status.UP_TO_DATE, recycling.DRAINED, PAUSE.reason)


def obstacles(observed: Observed) -> Iterator[str]:
    if strategy := observed.subject.stored_status().get("upgradeInProgress"):
        yield f"An upgrade ({strategy}) is under way. Let it finish, or take the change back."
    if retired := [
        each.name
        for each in observed.owned(PIPELINE)
        if each.metadata.labels.get(labels.STATE) == State.RECYCLABLE
    ]:
        yield f"Pipeline {some(retired)} has not drained, and Numaplane would in time delete it."
