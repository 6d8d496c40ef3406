"""The progressive strategy: a trial takes half of the pods, and replaces the promoted child if it passes."""

from collections import Counter

from trimtab.health.trial import TrialFailure
from trimtab.numaflow import labels
from trimtab.numaflow.annotations import CHILDREN, EARLIER_PODS
from trimtab.numaflow.labels import Retirement, State, TrialResult
from trimtab.numaflow.risk import Strategy
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.spec import RolloutSpec
from trimtab.numaflow.rollout.strategies import analysis, assessment, records
from trimtab.numaflow.rollout.workload import Assessment, is_switched_off
from trimtab.planning import Annotation, Cause, Condition, Reason, json_state

VERDICT: Annotation[TrialFailure | None] = json_state(
    "trimtab/verdict", TrialFailure, None, CHILDREN, "Why its trial failed."
)
"""It is written in the same request that takes the trial's pods away."""


def begin(ctx: RolloutContext, spec: RolloutSpec, promoted: Child, predecessor: Child | None = None) -> None:
    """Creates a trial. `predecessor` is an earlier trial that it replaces."""
    trial = ctx.create_child(spec, State.TRIAL, f"the change is tried beside {promoted.name}")
    still_halved = ctx.earlier_pods(predecessor) if predecessor and not predecessor.failed else {}
    trial.write(EARLIER_PODS, still_halved or _pods_in_service(ctx, promoted) or None)
    _share_pods(ctx, trial, promoted if still_halved else None)
    if predecessor and predecessor.failed:
        predecessor.stop_pods()
    elif predecessor:
        _share_pods(ctx, predecessor, None)
    ctx.upgrade, ctx.pending = Strategy.PROGRESSIVE, Cause(Reason.ASSESSING, f"{trial.title} is on trial.")


def advance(ctx: RolloutContext, trial: Child, promoted: Child) -> bool:
    """Assesses, promotes, fails or replaces the trial. False if it is over and has no successor."""
    wanted, verdict = ctx.wanted_as(trial.name), _verdict(ctx, trial)
    forced = assessment.forced_by(ctx, trial)
    retried = verdict is not None and not verdict.stands_for(ctx.subject) and not forced
    if ctx.spec and (wanted != trial.definition or retried):
        if wanted != trial.definition and _is_reverted(ctx, promoted):
            trial.retire(Retirement.DISCONTINUED, ctx.now, "the change was taken back")
            return False
        if any(each.event == f"FailedToCreate{trial.resource.kind}" for each in ctx.observed.failed_writes):
            trial.retire_as_replaced(ctx.now)  # Or it would keep its half of the pods, and never be assessed.
            return False
        begin(ctx, ctx.spec, promoted, trial)  # The next pass retires the older of the two.
        return True
    record = records.of_trial(ctx, trial)
    if forced:
        record |= {"forcedSuccess": True, "forcedSuccessReason": forced}
        passed, cause = Assessment(True)
    elif verdict:
        passed, cause = Assessment(False, verdict.cause)
    else:
        _share_pods(ctx, trial, None)
        passed, cause = ctx.workload.assess(ctx, trial, promoted, record)
    record["assessmentResult"] = records.RESULTS[passed]
    ctx.upgrade, ctx.pending = Strategy.PROGRESSIVE, cause
    if passed:
        _promote(ctx, trial, promoted, forced)
    elif passed is None or cause is None:
        trial.labels[labels.RESULT] = None
        _share_pods(ctx, trial, promoted)
    else:
        if verdict is None:
            record["failureReasons"] = [cause.summary]
        _fail(ctx, trial, cause)
        restore_scale(ctx, promoted)
    records.save(ctx, record, trial, promoted)
    return True


def restore_scale(ctx: RolloutContext, child: Child) -> None:
    """Gives a child that takes no part in a trial the whole of its scale."""
    ctx.workload.restore_replicas(child)
    child.pods = {}
    child.write(EARLIER_PODS, None)


def _promote(ctx: RolloutContext, trial: Child, promoted: Child, forced: str) -> None:
    # The old one stays as it is until this write has landed, and the next pass retires it.
    _share_pods(ctx, trial, None if trial.failed else promoted)
    trial.state = State.PROMOTED
    trial.labels[labels.RESULT] = (TrialResult.FORCED if forced else TrialResult.SUCCEEDED).value
    trial.write(VERDICT, None)
    restore_scale(ctx, trial)
    trial.why = f"it is promoted unjudged ({forced})" if forced else "it passed its trial"
    ctx.pending = Cause(Reason.PROMOTING, f"{trial.title} is promoted.")


def _fail(ctx: RolloutContext, trial: Child, cause: Cause) -> None:
    if ctx.workload.failure_is_final:
        verdict = _verdict(ctx, trial) or TrialFailure.on(ctx.subject, cause)
        trial.write(VERDICT, verdict)
        ctx.pending = cause = verdict.cause
        analysis.terminate(ctx, trial)
    trial.labels[labels.RESULT], trial.why = TrialResult.FAILED.value, "it failed its trial"
    trial.stop_pods()
    ctx.conditions.append(Condition(records.SUCCEEDED, False, Reason.FAILED, cause.message))


def _verdict(ctx: RolloutContext, trial: Child) -> TrialFailure | None:
    if not (trial.failed and ctx.workload.failure_is_final):
        return None
    reasons = " ".join(records.of_trial(ctx, trial).get("failureReasons", ()))
    by_numaplane = Cause(Reason.TRIAL_FAILED, f"{trial.title} failed its trial. {reasons}".strip())
    return trial.read(VERDICT) or TrialFailure.on(ctx.subject, by_numaplane)


def _is_reverted(ctx: RolloutContext, promoted: Child) -> bool:
    """Whether the spec is the promoted child's again. Its scale may differ: that is changed in place."""

    def unscaled(definition: Definition) -> object:
        no_pods = dict.fromkeys(ctx.workload.vertices(definition.spec, promoted.name), 0)
        spec = ctx.workload.pinned(definition.spec, promoted.name, no_pods)
        return spec, definition.riders, definition.instance

    wanted = ctx.wanted_as(promoted.name)
    return wanted is not None and unscaled(wanted) == unscaled(promoted.definition)


def _pods_in_service(ctx: RolloutContext, promoted: Child) -> dict[str, int]:
    """Counts each vertex's pods, as at least `scale.min`: those of an earlier trial may not be back yet."""
    ingests = ctx.workload.can_ingest(promoted.definition.spec)
    counts = Counter(ctx.workload.vertex_of(pod) for pod in ctx.pods_of(promoted) if not pod.terminating)
    return {
        name: max(counts[name], vertex.get("scale", {}).get("min", 0) if ingests else 0)
        for name, vertex in promoted.vertices.items()
    }


def _share_pods(ctx: RolloutContext, trial: Child, promoted: Child | None) -> None:
    """Pins the trial to its half, and the promoted child if it is given, which never loses its last pod."""
    earlier = ctx.earlier_pods(trial)
    if promoted:
        halved = {name: n for name, n in ctx.workload.pods_by_vertex(promoted, earlier).items() if n}
        promoted.pods = {name: max(n // 2, 1) for name, n in halved.items()}
        promoted.write(EARLIER_PODS, halved or None)
        promoted.why = f"it shares its pods with {trial.name}"
    counts, vertices = ctx.workload.pods_by_vertex(trial, earlier), trial.vertices
    trial.write(EARLIER_PODS, counts or None)
    running = (name for name in counts if not is_switched_off(vertices[name]))
    trial.pods = {name: max(counts[name] - counts[name] // 2, 1) for name in running}
