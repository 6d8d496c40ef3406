"""How long to wait before trying again. Every retry in Trimtab takes its delay from here."""

Bounds = tuple[float, float]
"""The shortest and the longest wait, in seconds."""


def delay(attempt: int, bounds: Bounds, jitter: float) -> float:
    """The wait after this many failures: it doubles each time. `jitter`, 0 to 1, adds up to a quarter."""
    first, cap = bounds
    return min(first * 2.0 ** min(attempt - 1, 30), cap) * (1 + jitter / 4)


def poll_interval(age: float, share: float, bounds: Bounds) -> float:
    """How often to ask about something that has lasted `age` seconds. Most news comes early."""
    shortest, longest = bounds
    return min(max(shortest, age * share), longest)
