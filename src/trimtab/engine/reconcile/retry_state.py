"""What the engine remembers about each object between passes.

None of it is needed for correctness after a crash: a new process lists afresh, and at worst retries
something sooner than this one would have.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from trimtab.engine.reconcile import backoff
from trimtab.model.meta import Key, Resource, View
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff

ACTS_BETWEEN_READS = 3


@dataclass(slots=True)
class RetryState:
    uid: str
    backoffs: dict[str, Backoff] = field(default_factory=dict)
    unsure: dict[tuple[Resource[View], Key], None] = field(default_factory=dict)
    """Writes whose reply never came. Each is read back before the next plan."""
    failed_passes: int = 0
    """Passes in a row that met a conflict or an error."""
    status_due_at: float | None = None
    acted_on: int = 0
    acts: int = 0
    """How many passes have acted on the version `acted_on` of the object."""
    warned_of: Cause | None = None

    def keeps_acting(self, version: int, acted: bool) -> bool:
        """Counts a pass. True now and then, while one version of the object keeps calling for action."""
        if version != self.acted_on:
            self.acted_on = self.acts = 0
        if acted:
            self.acted_on, self.acts = version, self.acts + 1
        return acted and self.acts % ACTS_BETWEEN_READS == 0

    def forget_old_strikes(self, now: float) -> None:
        self._keep(lambda _, setback: setback.expires_at is None or setback.expires_at > now)

    def forget_failures_except(self, wanted: set[str]) -> bool:
        return self._keep(lambda retry_key, setback: setback.expires_at is not None or retry_key in wanted)

    def _keep(self, test: Callable[[str, Backoff], bool]) -> bool:
        stale = [retry_key for retry_key, setback in self.backoffs.items() if not test(retry_key, setback)]
        for retry_key in stale:
            del self.backoffs[retry_key]
        return bool(stale)


class RetryStates:
    """Holds accounts only for objects in some trouble, so a healthy fleet costs nothing here."""

    def __init__(self) -> None:
        self._accounts: dict[Key, RetryState] = {}

    def open(self, subject: View) -> RetryState:
        account = self._accounts.get(subject.key)
        if account is None or account.uid != subject.uid:
            account = self._accounts[subject.key] = RetryState(subject.uid)
        return account

    def close(self, key: Key, gone: bool = False) -> None:
        account = self._accounts.get(key)
        if account is not None and (gone or account == RetryState(account.uid)):
            del self._accounts[key]

    def relieve(self, now: float, eased: Callable[[Key, str, Backoff], bool]) -> Iterator[Key]:
        """End the wait of each failed write whose cause is seen to have changed. Yields their owners."""
        for key, account in self._accounts.items():
            for retry_key, setback in account.backoffs.items():
                if setback.expires_at is None and eased(key, retry_key, setback):
                    account.backoffs[retry_key] = backoff.relieved(setback, now)
                    yield key
