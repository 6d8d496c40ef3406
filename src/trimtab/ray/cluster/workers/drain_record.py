"""The record of a drain, kept on the worker's own pod so that it outlives the operator and goes with it."""

from typing import Annotated

import msgspec
from msgspec import Meta

from trimtab.model.meta import Part
from trimtab.model.pod import Pod

ANNOTATION = "trimtab/drain"

Moment = Annotated[float, Meta(ge=0, le=2**35)]


class Order(Part, frozen=True):
    job: Annotated[str, Meta(pattern=r"\Atrimtab-drain-[0-9a-f]{16}\Z")]
    """The submission id of the Ray job that passes the order on. Pods that were marked together share it."""
    since: Moment
    deadline: Moment
    restarts: int
    """The Ray container's count when the order was given. After a restart, it is another Ray node."""
    firm: bool
    """We want the pod gone, so its work ends at the deadline. Otherwise it is its node that is going."""
    why: Annotated[str, Meta(max_length=1000)]

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def order_on(pod: Pod) -> Order | None:
    """None for one that does not parse, too: anyone who may edit the pod may have written it."""
    if (text := pod.metadata.annotations.get(ANNOTATION)) is None:
        return None
    try:
        return msgspec.json.decode(text, type=Order)
    except msgspec.DecodeError:
        return None


def restarts(pod: Pod) -> int:
    return pod.main_container.restart_count if pod.main_container else 0
