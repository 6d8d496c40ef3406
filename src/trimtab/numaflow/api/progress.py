"""What we read back from `status.progressiveStatus`. Our CRDs leave it schemaless, so it is checked here."""

from datetime import datetime

import msgspec

from trimtab.model.meta import Json, Part
from trimtab.numaflow.api.inner import Count


class _ScaleValues(Part, frozen=True):
    original_scale_min_max: str = ""
    initial: Count = 0


class _Record(Part, frozen=True):
    """The record of a trial, or of the promoted child."""

    basic_assessment_start_time: datetime | None = None
    basic_assessment_end_time: datetime | None = None
    trial_window_start_time: datetime | None = None
    failure_reasons: tuple[str, ...] = ()
    analysis: Json = {}
    scale_values: dict[str, _ScaleValues] = {}


def legible(progress: Json) -> Json:
    """Drops the records that cannot be read. A trial's window then starts again."""
    return {name: each for name, each in progress.items() if _is_legible(name, each)}


def _is_legible(name: str, entry: object) -> bool:
    try:
        msgspec.convert(entry, dict[str, Count] if name == "historicalPodCount" else _Record)
    except msgspec.ValidationError:
        return False
    return True
