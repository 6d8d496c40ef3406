"""How long to wait after a failure, and which changes make waiting pointless. Pure."""

from dataclasses import replace
from decimal import Decimal

from trimtab.model import quantity
from trimtab.model.backoff import delay
from trimtab.model.core import Quota
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import CountRepair

FAILURE_DELAYS = (1.0, 60.0)
STRIKE_DELAYS = (5.0, 300.0)
STRIKE_MEMORY_SECONDS = 600.0
RELIEF_DELAY_SECONDS = 0.2
"""Admission reads quotas from a cache of its own, which may hear of a change after we do."""


def after_failure(
    before: Backoff | None, cause: Cause, event: str, fingerprint: str, now: float, jitter: float
) -> Backoff:
    count = _count(before, fingerprint)
    return Backoff(cause, count, now, now + delay(count, FAILURE_DELAYS, jitter), fingerprint, event)


def after_strike(before: Backoff | None, strike: CountRepair, now: float, jitter: float) -> Backoff:
    count = _count(before, strike.fingerprint)
    retry_at = now + (delay(count - strike.free, STRIKE_DELAYS, jitter) if count > strike.free else 0)
    expires_at = retry_at + STRIKE_MEMORY_SECONDS
    return Backoff(strike.cause, count, now, retry_at, strike.fingerprint, expires_at=expires_at)


def relieved(setback: Backoff, now: float) -> Backoff:
    return replace(setback, count=0, retry_at=min(setback.retry_at, now + RELIEF_DELAY_SECONDS))


def quota_eases(old: Quota | None, new: Quota | None, refusal: str) -> bool:
    """Whether a quota that a refusal names now has more room for something that the refusal names."""
    if old is None or old.name not in refusal:
        return False
    if new is None or not old.status.hard:  # Until its status is filled in, a quota refuses everything.
        return True
    return any(_room(new, name) > _room(old, name) for name in old.status.hard if name in refusal)


def _room(quota: Quota, name: str) -> Decimal:
    try:
        return quantity.parse(quota.status.hard[name]) - quantity.parse(quota.status.used.get(name, 0))
    except (KeyError, ValueError):
        return Decimal("Infinity")


def _count(before: Backoff | None, fingerprint: str) -> int:
    return before.count + 1 if before and before.fingerprint == fingerprint else 1
