"""What a child's pods show, which Numaflow's own status leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from trimtab.health import runs
from trimtab.health.diagnosis import conclude
from trimtab.health.evidence import DiagnosisContext
from trimtab.health.images import has_moving_tag
from trimtab.health.symptoms import SETTLE_SECONDS, Sign, Symptom, spec_of, symptoms_of
from trimtab.model.meta import seconds
from trimtab.model.pod import Pod
from trimtab.model.text import clean, some
from trimtab.numaflow import labels
from trimtab.numaflow.log_errors import READER
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import Outcome, ReadLog, Result

LOOP_CRASHES = 3
"""A container may crash while its neighbours start. A mismatched SDK never recovers, so it gets one fewer."""
LOG_WAIT_SECONDS = 10

_CRASHES = (Reason.CRASH_LOOP, Reason.SDK_MISMATCH)
_NUMAFLOWS_OWN = ("numa", "monitor", "init")


class PodFault(NamedTuple):
    cause: Cause | None = None
    """None if every pod is well, or only starting."""
    is_crash_loop: bool = False
    """A container is in a crash loop, and its log has been read."""


def examine(ctx: RolloutContext, child: Child, condition: str) -> PodFault:
    """Diagnoses the pods. Status keeps the cause in `condition`, so that it outlasts each crash."""
    symptoms = [each for pod in ctx.pods_of(child) for each in _symptoms(ctx, pod)]
    crashes = max(map(_crashes, symptoms), default=0)
    if crashes >= LOOP_CRASHES - 1:  # Whatever else is wrong, the verdict will be about these.
        looping = {each.pod.uid for each in symptoms if _crashes(each) >= LOOP_CRASHES - 1}
        symptoms = [each for each in symptoms if each.pod.uid in looping]
    diagnosis = conclude(ctx.observed, symptoms, READER, group_label=labels.VERTEX_NAME, condition=condition)
    ctx.include(diagnosis)
    if diagnosis.cause is None or diagnosis.cause.transient:
        return PodFault()
    cause = _with_details(ctx, diagnosis.cause, symptoms)
    logs = (ctx.observed.results.get(each) for each in diagnosis.requests if isinstance(each, ReadLog))
    looping_at = LOOP_CRASHES - (cause.reason == Reason.SDK_MISMATCH)
    return PodFault(cause, crashes >= looping_at and all(_is_final(ctx, result) for result in logs))


def _symptoms(ctx: RolloutContext, pod: Pod) -> Iterator[Symptom]:
    for symptom in () if pod.terminating else symptoms_of(pod, ctx.now):
        if symptom.container and symptom.container.ready and symptom.container.state.running:
            ctx.wait_until(seconds(symptom.container.state.running.started_at) + SETTLE_SECONDS)
        if symptom.sign is Sign.CRASHED or not pod.ready:
            yield symptom


def _crashes(symptom: Symptom) -> int:
    if symptom.sign is not Sign.CRASHED or symptom.container is None:
        return 0
    return symptom.container.restart_count + (symptom.container.state.running is None)


def _is_final(ctx: RolloutContext, result: Result | None) -> bool:
    """Whether the log has been read, or has been unreadable for too long to wait for."""
    if result is None:
        return False
    deadline = (result.failing_since or 0) + LOG_WAIT_SECONDS
    return result.outcome is Outcome.ANSWERED or ctx.wait_until(deadline)


def _with_details(ctx: RolloutContext, cause: Cause, symptoms: Sequence[Symptom]) -> Cause:
    in_pod = (each for each in symptoms if each.pod.name == cause.pod)
    symptom = next((s for s in in_pod if s.container and s.container.name == cause.container), None)
    if symptom is None or symptom.container is None:
        return cause
    if symptom.sign is Sign.UNREADY and not cause.quote:
        # A numa that waits for a sidecar hangs, and only its log says so.
        logs = DiagnosisContext(observed=ctx.observed, reader=READER)
        cause = runs.quoting(cause, logs.poll_live_log(symptom.pod, symptom.container, symptom.suspect_at))
        ctx.include(logs)
    if cause.reason in _CRASHES and not cause.detail and (moving := _moving_tags(symptom.pod)):
        advice = f"{cause.advice} Pin each image to a version or a digest."
        tags = some(moving, 4, "; ")
        summary = f"{cause.summary} These tags can move: {tags}."
        return replace(cause, summary=summary, advice=advice, detail=tags)
    return cause


def _moving_tags(pod: Pod) -> list[str]:
    found = []
    for status in pod.status.init_container_statuses + pod.status.container_statuses:
        image = spec_of(pod, status.name).image
        if status.name not in _NUMAFLOWS_OWN and has_moving_tag(image):
            digest = clean(status.image_id.rpartition("@")[2], 80) or "unknown"
            found.append(f"{status.name} runs {clean(image, 120)} at digest {digest}")
    return found
