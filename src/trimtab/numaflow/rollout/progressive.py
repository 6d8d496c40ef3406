"""The progressive strategy: a trial takes half of the pods, and replaces the promoted child if it passes."""

from collections import Counter

import msgspec

from trimtab.health.trial import TrialFailure
from trimtab.model.meta import Json
from trimtab.numaflow import labels
from trimtab.numaflow.labels import Retirement, State, TrialResult
from trimtab.numaflow.risk import Strategy
from trimtab.numaflow.rollout import adoption, analysis, assessment, records
from trimtab.numaflow.rollout.assessment import FAILURE, SUCCESS, UNKNOWN, Judgement
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.definition import Definition, Order
from trimtab.numaflow.rollout.shapes import ISB_SERVICE, MONO_VERTEX, is_switched_off
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.planning.status import Condition

VERDICT = "trimtab/verdict"
"""Why a trial failed. It is written in the same request that takes the trial's pods away."""
SUCCEEDED = "ProgressiveUpgradeSucceeded"


def begin(ctx: RolloutContext, order: Order, promoted: Child, predecessor: Child | None = None) -> None:
    trial = ctx.conceive(order, State.TRIAL, f"the change is tried beside {promoted.name}")
    still_halved = _earlier_pods(ctx, predecessor) if predecessor and not predecessor.failed else {}
    trial.note_earlier_pods(still_halved or _pods_in_service(ctx, promoted))
    _share(ctx, trial, promoted if still_halved else None)
    if predecessor and predecessor.failed:
        predecessor.stop_pods()
    elif predecessor:
        _share(ctx, predecessor, None)
    ctx.standing.strategy = Strategy.PROGRESSIVE
    ctx.standing.pending = Cause(Reason.ASSESSING, f"{trial.title} is on trial.")


def pursue(ctx: RolloutContext, trial: Child, promoted: Child) -> bool:
    """False if the trial is over with no successor, as when the spec has gone back."""
    wanted, verdict = ctx.wanted_as(trial.name), _verdict(ctx, trial)
    forced = assessment.forced_by(ctx, trial)
    if ctx.order and wanted:
        retried = verdict is not None and not verdict.stands_for(ctx.subject) and not forced
        if wanted != trial.definition and _is_reverted(ctx, promoted):
            trial.retire(Retirement.DISCONTINUED, ctx.now, "the change was taken back")
            return False
        if (wanted != trial.definition or retried) and _creation_fails(ctx):
            trial.give_way(ctx.now)  # Or it would keep its half of the pods, unjudged.
            return False
        if wanted != trial.definition or retried:
            begin(ctx, ctx.order, promoted, trial)  # The next pass retires the older of the two.
            return True
    record = records.of_trial(ctx, trial)
    if forced:
        record |= {"forcedSuccess": True, "forcedSuccessReason": forced}
        judgement = Judgement(True)
    elif verdict:
        judgement = Judgement(False, verdict.cause)
    else:
        _share(ctx, trial, None)
        judgement = assessment.judge(ctx, trial, promoted, record)
    record["assessmentResult"] = {True: SUCCESS, False: FAILURE, None: UNKNOWN}[judgement.passed]
    _act_on(ctx, judgement, trial, promoted, forced)
    if verdict is None and judgement.passed is False and judgement.cause:
        record["failureReasons"] = [judgement.cause.summary]
    records.keep(ctx, record, promoted, _earlier_pods(ctx, trial))
    return True


def release(ctx: RolloutContext, child: Child) -> None:
    """Gives a child that takes no part in a trial the whole of its scale."""
    earlier = child.earlier_pods
    if ctx.shape is MONO_VERTEX and earlier.get(child.name):
        # Its autoscaler has seen only half the load. Without one, nothing else would apply the spec's count.
        spec = child.definition.spec
        fixed = spec.get("replicas") if spec.get("scale", {}).get("disabled") else None
        child.replicas = {"replicas": earlier[child.name] if fixed is None else fixed}
        child.why = "it gets its full scale"
    child.pods = {}
    child.note_earlier_pods({})


def close_record(ctx: RolloutContext, promoted: Child | None) -> None:
    """With no trial left, the last one was either promoted or discontinued."""
    if record := records.last(ctx):
        won = promoted is not None and promoted.name == record.get("name")
        if won or record.get("assessmentResult") != SUCCESS:
            record |= {"assessmentResult": SUCCESS} if won else {"discontinued": True}
        records.close(ctx, record, restored=bool(record.get("discontinued")))
        ctx.standing.conditions.append(Condition(SUCCEEDED, True, Reason.SUCCEEDED))


def _act_on(ctx: RolloutContext, judgement: Judgement, trial: Child, promoted: Child, forced: str) -> None:
    standing, cause = ctx.standing, judgement.cause
    standing.strategy, standing.pending = Strategy.PROGRESSIVE, cause
    if judgement.passed:
        # The old one stays as it is until this write has landed, and the next pass retires it.
        _share(ctx, trial, None if trial.failed else promoted)
        trial.state, trial.labels[labels.RESULT] = (
            State.PROMOTED,
            (TrialResult.FORCED if forced else TrialResult.SUCCEEDED).value,
        )
        trial.annotations[VERDICT] = None
        release(ctx, trial)
        trial.why = f"it is promoted unjudged ({forced})" if forced else "it passed its trial"
        standing.pending = Cause(Reason.PROMOTING, f"{trial.title} is promoted.")
    elif judgement.passed is None or cause is None:
        trial.labels[labels.RESULT] = None
        _share(ctx, trial, promoted)
    else:
        _fail(ctx, trial, cause)
        release(ctx, promoted)


def _fail(ctx: RolloutContext, trial: Child, cause: Cause) -> None:
    if ctx.shape is not ISB_SERVICE:
        verdict = _verdict(ctx, trial) or TrialFailure.on(ctx.subject, cause)
        trial.annotations[VERDICT] = msgspec.json.encode(verdict).decode()
        ctx.standing.pending = cause = verdict.cause
        analysis.call_off(ctx, trial)
    trial.labels[labels.RESULT], trial.why = TrialResult.FAILED.value, "it failed its trial"
    trial.stop_pods()
    ctx.standing.conditions.append(Condition(SUCCEEDED, False, Reason.FAILED, cause.message))


def _verdict(ctx: RolloutContext, trial: Child) -> TrialFailure | None:
    if not trial.failed or ctx.shape is ISB_SERVICE:
        return None
    try:
        return msgspec.json.decode(trial.annotation(VERDICT), type=TrialFailure)
    except (msgspec.DecodeError, RecursionError):  # Numaplane failed it.
        reasons = " ".join(records.of_trial(ctx, trial).get("failureReasons", ()))
        return TrialFailure.on(
            ctx.subject, Cause(Reason.TRIAL_FAILED, f"{trial.title} failed its trial. {reasons}".strip())
        )


def _creation_fails(ctx: RolloutContext) -> bool:
    return any(each.event == f"FailedToCreate{ctx.shape.child.kind}" for each in ctx.observed.failed_writes)


def _is_reverted(ctx: RolloutContext, promoted: Child) -> bool:
    """Scale apart, which is then changed in place."""

    def unscaled(definition: Definition) -> tuple[Json, object]:
        spec, name = definition.spec, promoted.name
        return ctx.shape.pinned(
            spec, name, dict.fromkeys(ctx.shape.vertices(spec, name), 0)
        ), definition.riders

    wanted = ctx.wanted_as(promoted.name)
    if wanted is None or unscaled(wanted) != unscaled(promoted.definition):
        return False
    return wanted.annotations.get(labels.INSTANCE) == promoted.definition.annotations.get(labels.INSTANCE)


def _pods_in_service(ctx: RolloutContext, promoted: Child) -> dict[str, int]:
    """At least `scale.min`, since pods that an earlier trial took may not be back yet."""
    spec = promoted.definition.spec
    counts = Counter(ctx.shape.vertex_of(pod) for pod in ctx.pods_of(promoted) if not pod.terminating)
    return {
        name: max(counts[name], vertex.get("scale", {}).get("min", 0) if ctx.shape.can_ingest(spec) else 0)
        for name, vertex in ctx.shape.vertices(spec, promoted.name).items()
    }


def _earlier_pods(ctx: RolloutContext, trial: Child) -> dict[str, int]:
    """By the promoted child's names for the vertices."""
    return trial.earlier_pods or adoption.earlier_pods(ctx.stored, ctx.shape.title)


def _share(ctx: RolloutContext, trial: Child, promoted: Child | None) -> None:
    """Pins the trial, and the promoted child if it is given. That never loses its last pod."""
    earlier = _earlier_pods(ctx, trial)
    if promoted:
        halved = {name: count for name, count in _for(ctx, promoted, earlier).items() if count}
        promoted.pods = {name: max(count // 2, 1) for name, count in halved.items()}
        promoted.note_earlier_pods(halved)
        promoted.why = f"it shares its pods with {trial.name}"
    trial.note_earlier_pods(counts := _for(ctx, trial, earlier))
    vertices = ctx.shape.vertices(trial.definition.spec, trial.name)
    trial.pods = {
        name: max(n - n // 2, 1) for name, n in counts.items() if not is_switched_off(vertices[name])
    }


def _for(ctx: RolloutContext, child: Child, pods: dict[str, int]) -> dict[str, int]:
    if ctx.shape is MONO_VERTEX:  # Its one vertex has the child's own name.
        return {child.name: next(iter(pods.values()), 0)}
    return {name: pods.get(name, 0) for name in ctx.shape.vertices(child.definition.spec, child.name)}
