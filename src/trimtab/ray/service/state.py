"""What a RayService must store and its status has no field for. It is kept in one annotation."""

from msgspec import Struct

from trimtab.health.trial import Stopwatch, TrialFailure
from trimtab.model.core import Custom
from trimtab.planning.annotations import json_state

MAX_CONFIG_BYTES = 40 * 1024
"""All annotations together may take 256 KiB, and kubectl keeps a copy of the spec in one."""


class Delivery(Struct, frozen=True, omit_defaults=True):
    """The Serve config that one cluster accepted last."""

    digest: str = ""
    """Of the config and its capacity. It is cleared before another is sent, which may arrive unnoticed."""
    at: float = 0
    config: str = ""
    """For a head that restarts after the spec has moved on to another cluster. Empty if too large."""


class ServiceState(Struct, frozen=True, omit_defaults=True):
    owner: str = ""
    """The service's UID, so that a copy of the manifest starts afresh."""
    deliveries: dict[str, Delivery] = {}
    stopwatch: Stopwatch | None = None
    failure: TrialFailure | None = None

    @classmethod
    def stored(cls, subject: Custom) -> "ServiceState":
        state = STATE.read(subject)
        return state if state.owner == subject.uid else cls(subject.uid)


STATE = json_state(
    "trimtab/service-state",
    ServiceState,
    ServiceState(),
    "RayService",
    "The Serve config that each cluster accepted last, and the timer or the failure of an upgrade.",
)
