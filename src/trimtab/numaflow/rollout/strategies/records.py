"""`status.progressiveStatus`, in the form that Numaplane's CRDs, its clients and Numaplane itself expect."""

from collections.abc import Iterator

import msgspec

from trimtab.model import Json
from trimtab.numaflow.api.inner import SCALE_BOUNDS
from trimtab.numaflow.rollout.child import Child, Definition
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.planning import Condition, Reason

SUCCEEDED = "ProgressiveUpgradeSucceeded"
SUCCESS, FAILURE, UNKNOWN = "Success", "Failure", "Unknown"
RESULTS = {True: SUCCESS, False: FAILURE, None: UNKNOWN}


def of_trial(ctx: RolloutContext, trial: Child) -> Json:
    """A copy of the trial's stored record, or a new one."""
    record = ctx.progress.get(ctx.workload.trial_key, {})
    return dict(record) if record.get("name") == trial.name else {"name": trial.name}


def save(ctx: RolloutContext, record: Json, trial: Child, promoted: Child) -> None:
    """Reports the trial's record, and how the promoted child is scaled for it."""
    workload, earlier_pods = ctx.workload, ctx.earlier_pods(trial)
    record |= {"initializationComplete": True, "riders": list(riders_of(trial.definition))}
    progress: Json = {workload.trial_key: record, workload.promoted_key: {"name": promoted.name}}
    if workload.shares_pods:
        counts = workload.pods_by_vertex(promoted, earlier_pods)
        progress[workload.promoted_key]["scaleValuesRestoredToOriginal"] = not promoted.pods
        progress[workload.promoted_key]["scaleValues"] = {
            name: {
                "originalScaleMinMax": as_text(bounds_of(vertex)),
                "initial": counts[name],
                "scaleTo": max(counts[name] // 2, min(counts[name], 1)),
            }
            for name, vertex in promoted.vertices.items()
        }
    workload.describe_trial(trial, progress, earlier_pods)
    progress[workload.trial_key] = {name: value for name, value in record.items() if value != []}
    ctx.set_status(progressive_status=progress)


def close(ctx: RolloutContext, promoted: Child | None) -> None:
    """Completes the last record when no trial is left: that one was either promoted or discontinued."""
    workload, progress = ctx.workload, dict(ctx.progress)
    if not (record := progress.get(workload.trial_key)):
        return
    if promoted and promoted.name == record.get("name"):
        record = record | {"assessmentResult": SUCCESS}
    elif record.get("assessmentResult") != SUCCESS:
        record = record | {"discontinued": True}
    if record.get("discontinued") and workload.shares_pods and (key := workload.promoted_key) in progress:
        progress[key] = progress[key] | {"scaleValuesRestoredToOriginal": True}
    ctx.set_status(progressive_status=progress | {workload.trial_key: record})
    ctx.conditions.append(Condition(SUCCEEDED, True, Reason.SUCCEEDED))


def riders_of(definition: Definition) -> Iterator[Json]:
    for rider in definition.riders:
        group, _, version = str(rider.manifest.get("apiVersion")).rpartition("/")
        kind, name = map(str, rider.identity)
        yield {"groupVersionKind": {"group": group, "version": version, "kind": kind}, "name": name}


def bounds_of(vertex: Json) -> Json | None:
    scale = vertex.get("scale")
    return None if scale is None else {name: scale[name] for name in SCALE_BOUNDS if name in scale}


def as_text(value: object) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
