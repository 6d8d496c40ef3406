"""What goes wrong once a container has started: it exits, it is killed, or it never gets ready."""

import re
from enum import IntEnum
from typing import NamedTuple

from trimtab.health.evidence import Inquiry, clue_in, named_in, subject
from trimtab.health.logs import Clue
from trimtab.health.symptoms import INIT_PATIENCE, Symptom, runs_once, spec_of
from trimtab.model.meta import seconds
from trimtab.model.pod import ContainerStatus, Pod, Terminated
from trimtab.planning.cause import Cause

OOM_KILLED = "OOMKilled"
CRASH_LOOP = "CrashLoop"
EXITED = "ContainerExited"
PROBE_FAILING = "ProbeFailing"
INIT_STUCK = "InitContainerStuck"
QUOTE_MARK = " The error is: "

_READ_THE_LOG = "Read its log with `trimtab explain`."
_PROBE_ADVICE = f"{_READ_THE_LOG} If it is only slow, give the probe more time."
_TOLD_TO_STOP = (0, 1, 137, 143)
"""How a container may exit when the kubelet stops it, depending on what it does about SIGTERM."""
_PROBE_EVENT = re.compile(r"(Startup|Readiness|Liveness) probe (?:failed|errored)")
# An exec probe's event holds its output, which is as private as a log.
_PROBE_ERRORS = (
    (r"statuscode: (\d{3})\b", r" with HTTP status \1"),
    (r"connection refused", ": nothing listens on the port"),
    (r"timed out|[Tt]imeout|deadline exceeded", ": it gets no answer in time"),
)


class Weight(IntEnum):
    """How much a finding says."""

    BARE = 0
    SECONDARY = 1
    TELLING = 2
    OOM = 3


class Finding(NamedTuple):
    cause: Cause
    weight: Weight = Weight.BARE


def crashed(inquiry: Inquiry, pod: Pod, container: ContainerStatus) -> Finding:
    stop = container.state.terminated or container.last_state.terminated or Terminated(exit_code=128)
    finding = stopped(inquiry, pod, container, stop)
    if finding is None:
        return Finding(_exit(pod, container, stop, None))
    if finding.weight is Weight.BARE and stop.exit_code in _TOLD_TO_STOP and _restarts(pod, container, stop):
        failure = _probe_failure(inquiry, pod, container, seconds(stop.started_at), ("Liveness", "Startup"))
        if failure:
            summary = f"{subject(pod, container)} is restarted while it fails {failure}."
            return Finding(Cause(PROBE_FAILING, summary, _PROBE_ADVICE), Weight.SECONDARY)
    return finding


def stopped(inquiry: Inquiry, pod: Pod, container: ContainerStatus, stop: Terminated) -> Finding | None:
    """Why one run ended, or None while its log is being read."""
    if stop.reason == OOM_KILLED:
        summary = f"{subject(pod, container)} was killed for running out of memory."
        advice = "Raise its memory limit, or make it use less."
        return Finding(Cause(OOM_KILLED, summary, advice), Weight.OOM)
    waiting = container.state.waiting
    clue = inquiry.reader(stop.message or (waiting.message if waiting else ""))
    if clue is None and stop.reason != "StartError":  # What never started has no log.
        if (answer := inquiry.crash_log(pod, container)) is None:
            return None
        clue = clue_in(answer)
    return Finding(_exit(pod, container, stop, clue), _weight(clue))


def unready(inquiry: Inquiry, pod: Pod, container: ContainerStatus) -> Finding:
    started_at = seconds(container.state.running.started_at if container.state.running else None)
    failure = _probe_failure(inquiry, pod, container, started_at, ("Startup", "Readiness"))
    probe = "readiness" if spec_of(pod, container.name).readiness_probe else "startup"
    summary = f"{subject(pod, container)} runs but fails {failure or f'its {probe} probe'}."
    return Finding(Cause(PROBE_FAILING, summary, _PROBE_ADVICE), Weight.SECONDARY if failure else Weight.BARE)


def initialising(inquiry: Inquiry, symptom: Symptom, container: ContainerStatus) -> Finding | None:
    """None while it still has time, and its log proves no fault."""
    clue = clue_in(inquiry.live_log(symptom.pod, container, since=symptom.suspect_at))
    if inquiry.now < symptom.fault_at and not (clue and clue.reason):
        return None
    summary = f"{subject(symptom.pod, container)} does not finish."
    advice = f"{_READ_THE_LOG} If it is only slow, annotate the pod template with {INIT_PATIENCE}: 30m."
    return Finding(quoting(Cause(INIT_STUCK, summary, advice), clue), _weight(clue))


def first_cause(earlier: Cause, finding: Finding) -> Cause:
    """Choose between what status says about a pod and what it shows now.

    One fault brings on others: a probe kills what ran out of memory, and a sidecar dies with its
    neighbour. So a cause gives way only to one that says more, or to a new error from the same
    container, which means that the old one is mended.
    """
    if (weight := _stored_weight(earlier)) is None:
        return finding.cause
    if weight is finding.weight is Weight.TELLING and named_in(earlier) == named_in(finding.cause):
        return earlier if _quote_in(earlier) == _quote_in(finding.cause) else finding.cause
    return finding.cause if finding.weight > weight else earlier


def _quote_in(cause: Cause) -> str:
    return cause.summary.partition(QUOTE_MARK)[2]


def _stored_weight(cause: Cause) -> Weight | None:
    if cause.reason == OOM_KILLED:
        return Weight.OOM
    if _quote_in(cause):
        return Weight.TELLING
    if cause.reason == PROBE_FAILING:
        return Weight.BARE if cause.summary.endswith(" probe.") else Weight.SECONDARY
    return Weight.BARE if cause.reason in (CRASH_LOOP, EXITED, INIT_STUCK) else None


def _weight(clue: Clue | None) -> Weight:
    if clue is None:
        return Weight.BARE
    return Weight.SECONDARY if clue.secondary else Weight.TELLING


def _restarts(pod: Pod, container: ContainerStatus, stop: Terminated) -> bool:
    if pod.status.phase in ("Succeeded", "Failed"):
        return False
    policy = spec_of(pod, container.name).restart_policy or pod.spec.restart_policy
    return policy == "Always" or (policy == "OnFailure" and stop.exit_code != 0)


def _exit(pod: Pod, container: ContainerStatus, stop: Terminated, clue: Clue | None) -> Cause:
    who, advice = subject(pod, container), _READ_THE_LOG
    if stop.exit_code == 0 and not runs_once(pod, container.name):
        advice = f"Its command must keep running. {advice}"
    if stop.reason == "StartError":
        advice = "See the runtime's error with `trimtab explain`."
        cause = Cause(
            CRASH_LOOP if _restarts(pod, container, stop) else EXITED, f"{who} cannot start.", advice
        )
    elif _restarts(pod, container, stop):
        cause = Cause(CRASH_LOOP, f"{who} exits with code {stop.exit_code} and is restarted.", advice)
    else:
        cause = Cause(EXITED, f"{who} exited with code {stop.exit_code}.", advice)
    return quoting(cause, clue)


def quoting(cause: Cause, clue: Clue | None) -> Cause:
    if clue is None:
        return cause
    summary = f'{cause.summary}{QUOTE_MARK}"{clue.quote}". {clue.remark}'.rstrip()
    return Cause(clue.reason or cause.reason, summary, clue.advice or cause.advice)


def _probe_failure(
    inquiry: Inquiry, pod: Pod, container: ContainerStatus, since: float, probes: tuple[str, ...]
) -> str:
    """As in `its readiness probe with HTTP status 503`. Empty if no event since then tells of one."""
    readiness = pod.condition("Ready")
    unready_since = seconds(readiness.last_transition_time if readiness else None)
    for event in reversed(inquiry.events(pod, unready_since) or ()):
        match = _PROBE_EVENT.match(event.message)
        about_it = event.involved_object.field_path.endswith(f"{{{container.name}}}")
        if match and about_it and match[1] in probes and event.last_seen >= since:
            errors = ((re.search(pattern, event.message), words) for pattern, words in _PROBE_ERRORS)
            how = next((error.expand(words) for error, words in errors if error), ": the check does not pass")
            return f"its {match[1].lower()} probe{how}"
    return ""
