"""Reads and calls that a plan asks for. The engine makes them in the background, so no pass waits on one.

An ask is its own key: a planner builds the same value again to look up the answer. Each names a pod
by UID, so an answer about a predecessor is never taken for one about its successor.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from trimtab.model.meta import Key
from trimtab.model.pod import Pod


class PodId(NamedTuple):
    key: Key
    uid: str

    @classmethod
    def of(cls, pod: Pod) -> "PodId":
        return cls(pod.key, pod.uid)


class SecretKey(NamedTuple):
    """One key of a Secret in the pod's own namespace."""

    name: str
    key: str


@dataclass(frozen=True, slots=True)
class PlainToken:
    """A token that stands in the pod's own spec."""

    value: str = field(repr=False)


Token = SecretKey | PlainToken


@dataclass(frozen=True, slots=True)
class ReadLog:
    """The end of one container's log. The answer's value is what `parse` makes of that text."""

    pod: PodId
    container: str
    previous: bool
    run: int
    """The restart count, which makes each crash a new question."""
    parse: Callable[[str], object]
    every: float | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class ReadEvents:
    """A pod's Warning events. The answer's value is a tuple of `Event`, oldest first."""

    pod: PodId
    every: float | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class ReadChildEvents:
    """The same for a child that is no pod. It is looked for in the subject's own namespace."""

    uid: str
    every: float | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class HttpGet:
    """A GET to a pod that the object owns. The value is what `parse` makes of a 2xx reply's body."""

    pod: PodId
    port: int
    path: str
    parse: Callable[[bytes], object] = len
    token: Token | None = None
    token_header: str = "Authorization"
    every: float | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class HttpSend:
    """An action that changes something in a pod that the object owns, such as submitting a Ray job.

    It starts when its stage is reached, and runs in the background, so later stages do not wait for it. It is
    retried until it succeeds or leaves the plan, and its result is kept for as long as it stays in the plan.
    The next leader sends it again, so record the intent first and make a repeat harmless.
    """

    pod: PodId
    port: int
    path: str
    body: bytes = field(repr=False)
    """JSON."""
    why: str = field(compare=False)
    """For people: it is logged when the call succeeds."""
    method: str = "POST"
    token: Token | None = None
    token_header: str = "Authorization"
    every: None = None
    provided: tuple[HttpGet, object] | None = None
    """A question that is put right before each try, and the answer without which nothing is sent."""
    timeout: float | None = None
    """For a call that takes longer than the dialer's usual limit."""


Read = ReadLog | ReadEvents | ReadChildEvents | HttpGet
Request = Read | HttpSend


class Outcome(Enum):
    ANSWERED = "answered"
    FAILED = "failed"
    """Something replied, but with an error or with nonsense."""
    REFUSED = "refused"
    """The network works, and nothing listens."""
    SILENT = "silent"
    NOT_SENT = "unasked"
    """We could not even ask, so this says nothing about the pod."""


@dataclass(frozen=True, slots=True)
class Result:
    outcome: Outcome
    at: float
    """When the question was sent."""
    value: Any = None
    error: str = ""
    unheard_since: float | None = None
    """When the present run of REFUSED and SILENT outcomes began."""
    failing_since: float | None = None
    """When the present run of outcomes other than ANSWERED began."""
    http_status: int = 0
    """Of a reply that was not a 2xx."""
    complaint: str = ""
    """The body of a 400, as the pod sent it."""

    @property
    def ok(self) -> bool:
        return self.outcome is Outcome.ANSWERED

    def has_failed_for(self, seconds: float) -> bool:
        """Whether every request has failed, from one that was sent at least this long before the latest."""
        return self.failing_since is not None and self.at >= self.failing_since + seconds


Results = Mapping[Request, Result]
