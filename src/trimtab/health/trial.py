"""A new version on trial beside the one in service. Slowness fails it only if the user set a deadline."""

from collections.abc import Iterable

from msgspec import Struct

from trimtab.model import Custom, Pod, fingerprint, parse_duration
from trimtab.planning import Annotation, Cause, Reason
from trimtab.planning.annotations import Fallback

PROGRESS_DEADLINE: Annotation[float | None] = Annotation(
    "trimtab/progress-deadline",
    lambda text: parse_duration(text) if text else None,
    None,
    "RayService",
    "How long one step of an upgrade may take before the new cluster is given up. By default, for ever.",
    fallback=Fallback(None, "no upgrade is given up"),
)
RETRY = Annotation(
    "trimtab/retry",
    str,
    "",
    "RayService, MonoVertexRollout, PipelineRollout, ISBServiceRollout",
    "Any new value starts a failed trial again.",
).key

_IN_LINE = (Reason.QUEUED, Reason.UNSCHEDULABLE, Reason.QUOTA_EXCEEDED, Reason.SUSPENDED, Reason.SUSPENDING)


class Stopwatch(Struct, frozen=True, rename="camel"):
    """The time that one step of a trial has taken. It is stored, and changes only when it starts or stops."""

    step: str = ""
    spent: float = 0
    running_since: float | None = None

    def at(self, now: float, step: str, running: bool) -> "Stopwatch":
        if step != self.step:
            return Stopwatch(step, 0, now if running else None)
        if running == (self.running_since is not None):
            return self
        if self.running_since is None:
            return Stopwatch(step, self.spent, now)
        return Stopwatch(step, self.spent + max(now - self.running_since, 0))

    def reaches(self, limit: float) -> float | None:
        return None if self.running_since is None else self.running_since + limit - self.spent


class TrialFailure(Struct, frozen=True):
    """Why a trial failed. It is stored before the evidence is deleted."""

    tried: str
    """A digest of the generation and of the retry annotation. When either changes, the failure lapses."""
    reason: str
    summary: str
    advice: str

    @classmethod
    def on(cls, subject: Custom, cause: Cause) -> "TrialFailure":
        return cls(_what_is_tried(subject), str(cause.reason), cause.summary, cause.advice)

    def stands_for(self, subject: Custom) -> bool:
        return self.tried == _what_is_tried(subject)

    @property
    def cause(self) -> Cause:
        again = f"Change the spec, or give the annotation {RETRY} a new value, to try again."
        return Cause(Reason(self.reason), self.summary, f"{self.advice} {again}".strip())


def is_in_line(cause: Cause, pods: Iterable[Pod]) -> bool:
    """Whether the trial only waits for room, which says nothing against the new version."""
    unplaced = any(not (pod.spec.node_name or pod.terminating) for pod in pods)
    return cause.reason in _IN_LINE or (cause.transient and unplaced)


def _what_is_tried(subject: Custom) -> str:
    return fingerprint(subject.metadata.generation, subject.metadata.annotations.get(RETRY, ""))
