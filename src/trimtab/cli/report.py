"""What `explain` has to say about one object. These types are its JSON output."""

import re
from collections.abc import Sequence

from msgspec import Struct

from trimtab.cli.survey import Survey
from trimtab.health import logs
from trimtab.health.images import IMAGE_DRIFT
from trimtab.model.core import Custom, Event
from trimtab.model.meta import Json, View
from trimtab.model.pod import POD, ContainerState, ContainerStatus, Pod
from trimtab.model.text import clean
from trimtab.numaflow.rollout.recycling import DRAINED
from trimtab.planning import conditions
from trimtab.planning.cause import ADVICE_MARK
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Plan
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import PodId
from trimtab.planning.status import READY
from trimtab.ray.cluster.pods.diagnosis import VERSION_SKEW
from trimtab.ray.cluster.takeover import LEFT_UNDONE
from trimtab.ray.cluster.updates import UP_TO_DATE
from trimtab.ray.cluster.workers.drain import DRAINING
from trimtab.ray.job.spec import Phase, phase_in
from trimtab.ray.job.status import implied_ready
from trimtab.ray.service.status import UP_TO_DATE as SERVICE_UP_TO_DATE

EVENTS_SHOWN = 5
WARNING_TYPES = (IMAGE_DRIFT, VERSION_SKEW, LEFT_UNDONE, "Paused")
CHECK_OPERATOR = "Check that the operator is running and watches this namespace."


class _Part(Struct, frozen=True, rename="camel"):
    """Every string in one of these has been cleaned, so it is safe to print."""


class Verdict(_Part, frozen=True):
    ready: bool
    reason: str
    summary: str
    next_step: str


class Child(_Part, frozen=True):
    kind: str
    name: str
    ready: bool | None = None
    state: str = ""
    node: str = ""


class Evidence(_Part, frozen=True):
    source: str
    lines: list[str]


class Report(_Part, frozen=True):
    kind: str
    namespace: str
    name: str
    cause: Verdict
    in_status: Verdict | None
    """What the operator last wrote."""
    seen_now: Verdict | None
    """What the caller's own reads show."""
    warnings: list[Verdict]
    children: list[Child]
    evidence: list[Evidence]
    notes: list[str]


async def compile_report(survey: Survey, log_lines: int) -> Report:
    subject, observed = survey.subject, await survey.observe()
    plan = await survey.dry_run(observed) if survey.can_judge(observed) else Plan()
    stored = subject.stored_status()
    in_status, seen_now = verdict_in(stored), verdict_in(plan.status or {})
    current = is_current(subject)
    # The operator alone knows which of its writes were refused, and it may see more than the caller.
    partial = (
        bool(survey.unread) or any(plan.stages) or (seen_now and seen_now.reason == Reason.PODS_STARTING)
    )
    trusted = (
        current and partial and in_status and not in_status.ready and in_status.reason != Reason.PODS_STARTING
    )
    # An implied verdict has no reason of its own, so one that was seen for the same trouble is better.
    if in_status and seen_now and not conditions.find(stored, READY):
        in_status = seen_now if seen_now.summary == in_status.summary else in_status
    cause = (
        (in_status if trusted else seen_now)
        or in_status
        or Verdict(False, "NoStatus", "Nothing is known.", "")
    )
    # Only the operator hears Ray, so a service's own word on its applications is the better one.
    warnings = warnings_in(stored if current and survey.kind.nested else plan.status or stored)
    suspects = warnings if cause.ready else [cause, seen_now]
    evidence = await _evidence(survey, observed, suspects, log_lines) if suspects else []
    notes = [f"Cannot read {what}: {why}." for what, why in sorted(survey.unread.items())]
    if in_status is None:
        notes.append(f"No operator has written a Ready condition. {CHECK_OPERATOR}")
    elif not current:
        notes.append(f"The status describes an older spec. {CHECK_OPERATOR}")
    elif cause != in_status:
        notes.append(f"The status is behind what the pods show. If that lasts: {CHECK_OPERATOR}")
    return Report(
        kind=survey.kind.resource.kind,
        namespace=subject.key.namespace,
        name=subject.name,
        cause=cause,
        in_status=in_status,
        seen_now=seen_now,
        warnings=warnings,
        children=_children(observed),
        evidence=evidence,
        notes=[clean(note) for note in notes],
    )


def is_current(subject: Custom) -> bool:
    """Whether its status is about its spec. A RayJob that failed validation is not looked at again."""
    status = subject.stored_status()
    return (
        status.get("observedGeneration") == subject.metadata.generation or phase_in(status) == Phase.INVALID
    )


def verdict_in(status: Json) -> Verdict | None:
    ready = conditions.find(status, READY) or implied_ready(status)
    return _verdict(ready, ready.get("status") == "True") if ready else None


def warnings_in(status: Json) -> list[Verdict]:
    found = (conditions.find(status, type) for type in WARNING_TYPES)
    warnings = [each for each in found if each and each.get("status") == "True"]
    updated = (conditions.find(status, type) for type in (UP_TO_DATE, SERVICE_UP_TO_DATE, DRAINED))
    outdated = [each for each in updated if each and each.get("status") == "False"]
    return [
        _verdict(each, False) for each in (*warnings, *outdated, conditions.find(status, DRAINING)) if each
    ]


def _verdict(condition: Json, ready: bool) -> Verdict:
    summary, _, advice = clean(condition.get("message", ""), 2000).partition(ADVICE_MARK)
    return Verdict(ready, clean(condition.get("reason", ""), 100), summary, advice)


def _family(observed: Observed) -> set[str]:
    """The UIDs of the subject, its children and its grandchildren, whose pods are its pods too."""
    views = [view for views in observed.children.values() for view in views]
    family = {observed.subject.uid}
    for _ in ("children", "grandchildren"):
        family |= {each.uid for each in views if each.controller and each.controller.uid in family}
    return family


def _children(observed: Observed) -> list[Child]:
    family = _family(observed)
    found = [
        _child(resource.kind, view, view.controller is not None and view.controller.uid in family)
        for resource, views in observed.children.items()
        for view in views
    ]
    return sorted(
        found, key=lambda child: (child.kind != POD.kind, child.kind, bool(child.ready), child.name)
    )


def _child(kind: str, view: View, owned: bool) -> Child:
    aside = "Terminating" if view.terminating else "" if owned else "not owned by this object"
    if not isinstance(view, Pod):
        return Child(kind, clean(view.name), state=aside)
    return Child(kind, view.name, view.ready, clean(aside or _pod_state(view), 100), view.spec.node_name)


def _pod_state(pod: Pod) -> str:
    if pod.ready or pod.status.reason:
        return pod.status.reason or "Ready"
    for status in _unready_containers(pod):
        halt = status.state.waiting or status.state.terminated
        return f"{status.name}: {halt.reason if halt else 'running, not ready'}"
    return pod.status.phase if pod.status.phase != "Running" else "not ready"


def _unready_containers(pod: Pod) -> list[ContainerStatus]:
    return [s for s in pod.status.init_container_statuses + pod.status.container_statuses if not s.ready]


async def _evidence(
    survey: Survey, observed: Observed, verdicts: Sequence[Verdict | None], log_lines: int
) -> list[Evidence]:
    words = {word for each in verdicts if each for word in re.findall(r"[\w.-]*\w", each.summary)}
    found = []
    pods = (view for views in observed.children.values() for view in views if isinstance(view, Pod))
    for pod in pods:
        if pod.name in words and not pod.ready and pod.controller and pod.controller.uid in _family(observed):
            found += await _about_pod(survey, pod, words, log_lines)
    found.append(_events(f"Warnings about {survey.subject.name}", await survey.warnings(survey.subject.uid)))
    return [each for each in found if each.lines]


async def _about_pod(survey: Survey, pod: Pod, words: set[str], log_lines: int) -> list[Evidence]:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    facts = [
        f"{each.type}: {each.message}" for each in pod.status.conditions if each.message and not statuses
    ]
    facts += filter(None, [pod.status.message, *map(_container_line, statuses)])
    found = [
        Evidence(f"Status of pod {pod.name}", [clean(fact) for fact in facts]),
        _events(f"Warnings about pod {pod.name}", await survey.warnings(pod.uid)),
    ]
    for status in statuses:
        state, crashed_before = status.state, status.last_state.terminated is not None
        if (status.ready and status.name not in words) or (state.waiting and not crashed_before):
            continue
        runs = [True] if crashed_before and not state.terminated else []
        runs += [] if state.waiting else [False]
        for previous in runs:
            text = await survey.log(PodId.of(pod), status.name, previous, log_lines)
            source = f"{'Previous log' if previous else 'Log'} of {pod.name}/{status.name}"
            found.append(Evidence(source, [] if text is None else logs.tail(text, log_lines) or ["(empty)"]))
    return found


def _container_line(status: ContainerStatus) -> str:
    line = f"{status.name}: {'ready' if status.ready else _state(status.state)}"
    if status.restart_count:
        line += f"; restarts: {status.restart_count}"
    return f"{line}; last run {_state(status.last_state)}" if status.last_state.terminated else line


def _state(state: ContainerState) -> str:
    if stop := state.terminated:
        return f"exited with code {stop.exit_code} ({stop.reason}) {stop.message}".rstrip()
    if state.waiting:
        return f"waiting ({state.waiting.reason}) {state.waiting.message}".rstrip()
    return "running, not ready"


def _events(source: str, events: Sequence[Event] | None) -> Evidence:
    return Evidence(source, [clean(f"{e.reason}: {e.message}") for e in (events or ())[-EVENTS_SHOWN:]])
