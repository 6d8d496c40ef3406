"""The pause-and-drain strategy, as the promoted Pipeline goes through it."""

from trimtab.model import conditions
from trimtab.model.conditions import Cause, Condition, timestamp
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.api.crds import CONTROLLER_ROLLOUT, ISB_ROLLOUT
from trimtab.numaflow.api.others import is_reconciled, status_of
from trimtab.numaflow.pausing import DRAIN_ADVICE, DRAIN_INCOMPLETE, RESPITE, Respite, is_paused
from trimtab.numaflow.risk import Strategy
from trimtab.numaflow.rollout import health
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.definition import Definition
from trimtab.numaflow.rollout.scene import Scene
from trimtab.numaflow.rollout.shapes import MONO_VERTEX, PIPELINE
from trimtab.numaflow.status import pause_times

RESPITE_SECONDS = (60, 900)
PAUSED = {"desiredPhase": "Paused"}


def note_ingestion(scene: Scene, child: Child) -> None:
    """Marks a Pipeline that may have messages in its buffers. One that Numaflow rejected has none."""
    has_run = status_of(child.live).phase not in ("", "Failed") or health.vertices_of(scene, child)
    if has_run and not is_paused(child.live.spec) and scene.shape.can_ingest(child.was.spec):
        child.annotations[labels.REQUIRES_DRAIN] = "true"


def is_drained_for(scene: Scene, pipeline: Child, wanted: Definition) -> bool:
    """Whether the pipeline's own change can be made now. If not, `steer` must hold it."""
    fresh_mark = pipeline.annotation(labels.REQUIRES_DRAIN) and not pausing.may_hold_data(pipeline.live)
    if pausing.allows_data_loss(scene.subject) or (
        pausing.is_safe_to_change(pipeline.live, scene.subject) and not fresh_mark
    ):
        return True
    # A longer grace period, or the end of the user's own pause, may be what lets it drain.
    pipeline.definition = pipeline.definition.with_spec(lifecycle=wanted.spec.get("lifecycle"))
    scene.standing.strategy = Strategy.PAUSE_AND_DRAIN
    scene.standing.pending = Cause(
        "Draining", f"The change waits for {pipeline.title} to drain.", transient=True
    )
    if pausing.cannot_drain(pipeline.live) or _respite(scene, pipeline).tries:
        summary = f"The change waits, since {pipeline.title} did not drain. That is tried again."
        scene.standing.pending = Cause(DRAIN_INCOMPLETE, summary, DRAIN_ADVICE)
    return False


def steer(scene: Scene, pipeline: Child, for_itself: bool) -> None:
    """Pauses the pipeline for as long as anyone needs that, and no longer."""
    live, respite = pipeline.live, _respite(scene, pipeline)
    paused_by_us = is_paused(live.spec) and not is_paused(pipeline.was.spec)
    if pausing.is_safe_to_change(live, scene.subject):
        respite = Respite()
    elif paused_by_us and pausing.has_paused(live):
        first, longest = RESPITE_SECONDS
        wait = min(first * 2 ** min(respite.tries, 10), longest)
        respite = Respite(respite.tries + 1, int(scene.now) + wait, scene.subject.metadata.generation)
    pipeline.annotations[RESPITE] = str(respite) if respite.tries else None
    requester = _requester(scene, pipeline)
    # Numaflow begins a drain only from Running.
    resuming = not paused_by_us and (status_of(live).phase == "Paused" or is_paused(live.spec))
    resuming = resuming and not pausing.is_safe_to_change(live, scene.subject)
    if not scene.is_due(respite.until):
        pipeline.why = "it did not drain, and runs until the next try"
    elif (for_itself or requester) and not resuming:
        pipeline.lifecycle = PAUSED
        if not paused_by_us:
            pipeline.why = f"it is drained for a change of {requester or 'its own'}"
    elif paused_by_us and (pipeline.definition != pipeline.was or not is_reconciled(live)):
        pipeline.lifecycle = PAUSED  # It resumes as the new version, once Numaflow has seen that.
        if scene.stored.get("upgradeInProgress") == Strategy.PAUSE_AND_DRAIN:
            scene.standing.strategy = Strategy.PAUSE_AND_DRAIN
            resumes = Cause("Resuming", f"{pipeline.title} resumes.", transient=True)
            scene.standing.pending = scene.standing.pending or resumes
    elif paused_by_us:
        pipeline.why = "nothing needs it paused any more"


def pace_resume(scene: Scene, child: Child) -> None:
    """A child that resumes starts from `scale.min`, unless `fastResume` is set."""
    if not is_paused(child.live.spec) or is_paused(child.definition.spec) or child.lifecycle:
        return
    fast = (scene.strategy.pause_resume if is_paused(child.was.spec) else scene.strategy.ppnd).fast_resume
    if scene.shape is MONO_VERTEX and not fast:
        child.replicas = {"replicas": child.definition.spec.get("replicas")}
    elif scene.shape is PIPELINE and labels.RESUME_STRATEGY not in child.definition.annotations:
        child.annotations[labels.RESUME_STRATEGY] = "fast" if fast else "slow"


def report_pause(scene: Scene, child: Child) -> None:
    title, phase = scene.shape.title, status_of(child.live).phase
    type, paused = f"{title}PausingOrPaused", phase in ("Pausing", "Paused")
    scene.standing.conditions.append(Condition(type, paused, title + phase if paused else "Unpaused"))
    if scene.shape is PIPELINE:
        before = conditions.find(scene.stored, type) or {}
        times = pause_times(
            scene.stored.get("pauseStatus", {}), before.get("status") == "True", paused, scene.now
        )
        if phase == "Paused" and before.get("reason") != "PipelinePaused":
            times = times | {"lastPausePhaseChangeTime": timestamp(scene.now)}
        scene.standing.fields["pauseStatus"] = times


def _respite(scene: Scene, pipeline: Child) -> Respite:
    respite = Respite.of(pipeline.live)
    return respite if respite.generation == scene.subject.metadata.generation else Respite()


def _requester(scene: Scene, pipeline: Child) -> str:
    own_isb = pipeline.was.labels.get(labels.ISB_ROLLOUT)
    for kind in (ISB_ROLLOUT, CONTROLLER_ROLLOUT):
        for each in scene.observed.around(kind):
            if (kind is CONTROLLER_ROLLOUT or each.name == own_isb) and pausing.is_requesting(each):
                return f"{kind.kind} {each.name}"
    return ""
