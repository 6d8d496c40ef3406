"""What one pass can find out beyond pods' statuses: answers to its reads, and what it said before."""

import re
from collections.abc import Sequence
from typing import cast

from trimtab.health.logs import Clue, LogReader
from trimtab.model.core import Event
from trimtab.model.pod import ContainerStatus, Pod
from trimtab.planning import conditions
from trimtab.planning.cause import ADVICE_MARK, Cause
from trimtab.planning.observed import Observed
from trimtab.planning.requests import Outcome, PodId, Read, ReadEvents, ReadLog, Result
from trimtab.planning.status import READY

POLL_SECONDS = (3.0, 60.0)
POLL_SHARE_OF_AGE = 1 / 15

_UNFINISHED_RUN = -1
"""Keeps an answer about a running container from being taken for the log of its crash."""
_SUBJECT = re.compile(r"(?:(?:Init container|Container) (?P<container>\S+) of pod|Pod) (?P<pod>\S+) ")


def subject(pod: Pod, container: ContainerStatus | None = None) -> str:
    """How every summary opens. `named_in` reads it back, which is what makes status a memory."""
    if container is None:
        return f"Pod {pod.name}"
    is_init = any(each.name == container.name for each in pod.spec.init_containers)
    return f"{'Init container' if is_init else 'Container'} {container.name} of pod {pod.name}"


def named_in(cause: Cause | None) -> tuple[str, str]:
    """The pod and the container that a cause is about. Either may be empty."""
    match = _SUBJECT.match(cause.summary) if cause else None
    return (match["pod"], match["container"] or "") if match else ("", "")


class Inquiry:
    """Looking an answer up is what asks for it, so a pass asks for exactly what it would use."""

    def __init__(self, observed: Observed, reader: LogReader, condition: str = READY) -> None:
        """`condition` is the one in which earlier passes have told of these pods."""
        self.now, self.reader, self._answers = observed.now, reader, observed.results
        self.requests: list[Read] = []
        ready = conditions.find(observed.subject.stored_status(), condition)
        self.stored = None
        if ready and ready.get("status") == "False":
            summary, _, advice = ready.get("message", "").partition(ADVICE_MARK)
            self.stored = Cause(ready.get("reason", ""), summary, advice)

    def earlier(self, pod: Pod, reasons: Sequence[str] = ()) -> Cause | None:
        """What status already says about this pod, if it is for one of these reasons (default: any)."""
        if self.stored and named_in(self.stored)[0] == pod.name:
            return self.stored if not reasons or self.stored.reason in reasons else None
        return None

    def crash_log(self, pod: Pod, container: ContainerStatus) -> Result | None:
        # A container can spend its whole back-off as `terminated`, and then has no previous log.
        previous = container.state.terminated is None
        return self._ask(
            ReadLog(PodId.of(pod), container.name, previous, container.restart_count, self.reader)
        )

    def live_log(self, pod: Pod, container: ContainerStatus, since: float) -> Result | None:
        every = self._interval(since)
        return self._ask(ReadLog(PodId.of(pod), container.name, False, _UNFINISHED_RUN, self.reader, every))

    def events(self, pod: Pod, since: float) -> Sequence[Event] | None:
        """The pod's warnings, or None while they are unknown."""
        answer = self._ask(ReadEvents(PodId.of(pod), self._interval(since)))
        return answer.value if answer and answer.outcome is Outcome.ANSWERED else None

    def _interval(self, since: float) -> float:
        """Most evidence comes early, so an old problem is polled seldom."""
        shortest, longest = POLL_SECONDS
        return min(max(shortest, (self.now - since) * POLL_SHARE_OF_AGE), longest)

    def _ask(self, ask: Read) -> Result | None:
        if ask not in self.requests:
            self.requests.append(ask)
        return self._answers.get(ask)


def clue_in(answer: Result | None) -> Clue | None:
    return cast("Clue | None", answer.value) if answer else None
