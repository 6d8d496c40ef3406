"""What a diagnosis can use beyond the pods' statuses: their logs, their events and the stored cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from trimtab.health.logs import Clue, LogReader
from trimtab.model import ContainerStatus, Event, Pod
from trimtab.model.backoff import poll_interval
from trimtab.planning import Cause, Context, Reason, status
from trimtab.planning.requests import PodId, ReadEvents, ReadLog, Result

POLL_SECONDS = (3.0, 60.0)
POLL_SHARE_OF_AGE = 1 / 15

_UNFINISHED_RUN = -1
"""Keeps the log of a running container from being taken for the log of its crash."""


def subject(pod: Pod, container: ContainerStatus | None = None) -> str:
    """How a summary names a pod, or one of its containers."""
    if container is None:
        return f"Pod {pod.name}"
    is_init = any(each.name == container.name for each in pod.spec.init_containers)
    return f"{'Init container' if is_init else 'Container'} {container.name} of pod {pod.name}"


def blame(
    reason: Reason, pod: Pod, container: ContainerStatus | None, what: str, advice: str = "", detail: str = ""
) -> Cause:
    """A cause about one pod or container. `what` completes a sentence that begins with its name."""
    summary, name = f"{subject(pod, container)} {what}.", container.name if container else ""
    return Cause(reason, summary, advice, pod=pod.name, container=name, detail=detail)


@dataclass(kw_only=True)
class DiagnosisContext(Context):
    reader: LogReader
    condition: str = status.READY
    """The condition in which earlier passes have reported on these pods."""

    @cached_property
    def stored_cause(self) -> Cause | None:
        stored = status.read(self.subject, status.Status)
        return None if stored.holds(self.condition) else stored.cause(self.condition)

    def earlier(self, pod: Pod, reasons: Sequence[Reason] = ()) -> Cause | None:
        """What status already says about this pod, if it is for one of these reasons (default: any)."""
        cause = self.stored_cause
        return cause if cause and cause.pod == pod.name and (not reasons or cause.reason in reasons) else None

    def poll_crash_log(self, pod: Pod, container: ContainerStatus) -> Result | None:
        # A container can spend its whole back-off as `terminated`, and then has no previous log.
        previous, run = container.state.terminated is None, container.restart_count
        return self.poll(ReadLog(PodId.of(pod), container.name, previous, run, self.reader))

    def poll_live_log(self, pod: Pod, container: ContainerStatus, since: float) -> Clue | None:
        every = poll_interval(self.now - since, POLL_SHARE_OF_AGE, POLL_SECONDS)
        result = self.poll(ReadLog(PodId.of(pod), container.name, False, _UNFINISHED_RUN, self.reader, every))
        return result.value if result else None

    def poll_events(self, pod: Pod, since: float) -> Sequence[Event] | None:
        """The pod's Warning events, or None while they are unknown."""
        every = poll_interval(self.now - since, POLL_SHARE_OF_AGE, POLL_SECONDS)
        result = self.poll(ReadEvents(PodId.of(pod), every))
        return result.value if result and result.ok else None
