"""The record of a drain. It is kept on the worker's pod, so that it outlives the operator."""

from typing import Annotated

from msgspec import Meta

from trimtab.model.meta import Part
from trimtab.model.pod import Pod
from trimtab.planning.annotations import Annotation, json_state

Moment = Annotated[float, Meta(ge=0, le=2**35)]


class DrainRecord(Part, frozen=True):
    """Its fields are bounded, because anyone who may edit the pod may have written it."""

    job: Annotated[str, Meta(pattern=r"\Atrimtab-drain-[0-9a-f]{16}\Z")]
    """The submission id of the Ray job that starts the drain. Pods that were marked together share it."""
    since: Moment
    deadline: Moment
    restarts: int
    """The Ray container's restart count when the drain began. After a restart, it is another Ray node."""
    firm: bool
    """True if we delete the pod at the deadline. False if its node is going, and eviction will end it."""
    why: Annotated[str, Meta(max_length=1000)]


DRAIN: Annotation[DrainRecord | None] = json_state(
    "trimtab/drain",
    DrainRecord,
    None,
    "Worker pods",
    "Why Ray is draining this worker, and until when.",
)


def restarts(pod: Pod) -> int:
    return pod.main_container.restart_count if pod.main_container else 0
