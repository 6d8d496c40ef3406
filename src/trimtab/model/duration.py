"""Durations as Kubernetes users write them."""

import math

import durationpy


def parse_duration(text: str) -> float:
    """Seconds, from Go's form (`1m30s`) or a bare number of seconds. Raises ValueError."""
    try:
        value = float(text)
    except ValueError:
        try:
            value = durationpy.from_str(text.strip()).total_seconds()
        except (ValueError, OverflowError, IndexError):
            value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"{text!r} is not a duration such as 30s or 5m")
    return value
