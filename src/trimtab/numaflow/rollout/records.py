"""`status.progressiveStatus`, in the form that Numaplane's CRDs, its clients and Numaplane itself expect."""

import msgspec

from trimtab.model.meta import Json
from trimtab.numaflow.api.progress import FIELD
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.definition import Definition
from trimtab.numaflow.rollout.shapes import ISB_SERVICE, MONO_VERTEX, PIPELINE


def last(ctx: RolloutContext) -> Json:
    return dict(ctx.stored.get(FIELD, {}).get(f"upgrading{ctx.shape.title}Status", {}))


def of_trial(ctx: RolloutContext, trial: Child) -> Json:
    record = last(ctx)
    record = record if record.get("name") == trial.name else {"name": trial.name}
    record |= {"initializationComplete": True, "riders": riders_of(trial.definition)}
    vertices = ctx.shape.vertices(trial.definition.spec, trial.name)
    scales = [_text(each.get("scale")) for each in vertices.values()]
    if ctx.shape is MONO_VERTEX:
        record |= {
            "originalScaleMinMax": _text(_bounds(vertices[trial.name])),
            "originalScaleDefinition": scales[0],
        }
    elif ctx.shape is PIPELINE:
        record |= {
            "interStepBufferServiceName": trial.definition.isb,
            "originalScaleMinMax": [
                {"vertexName": name} | ({"scaleDefinition": bounds} if (bounds := _bounds(each)) else {})
                for name, each in vertices.items()
            ],
            "originalScaleDefinitions": scales,
        }
    return {name: value for name, value in record.items() if value != []}


def keep(ctx: RolloutContext, record: Json, promoted: Child, earlier_pods: dict[str, int]) -> None:
    about_promoted: Json = {"name": promoted.name}
    progress = {
        f"upgrading{ctx.shape.title}Status": record,
        f"promoted{ctx.shape.title}Status": about_promoted,
    }
    if ctx.shape is not ISB_SERVICE:
        only = next(iter(earlier_pods.values()), 0) if ctx.shape is MONO_VERTEX else 0
        about_promoted["scaleValuesRestoredToOriginal"] = not promoted.pods
        about_promoted["scaleValues"] = {
            name: {
                "originalScaleMinMax": _text(_bounds(vertex)),
                "initial": (count := earlier_pods.get(name, only)),
                "scaleTo": max(count // 2, min(count, 1)),
            }
            for name, vertex in ctx.shape.vertices(promoted.definition.spec, promoted.name).items()
        }
    if ctx.shape is PIPELINE and earlier_pods:
        progress["historicalPodCount"] = earlier_pods
    ctx.standing.fields[FIELD] = progress


def close(ctx: RolloutContext, record: Json, restored: bool) -> None:
    progress, key = dict(ctx.stored[FIELD]), f"promoted{ctx.shape.title}Status"
    if restored and key in progress and ctx.shape is not ISB_SERVICE:
        progress[key] = progress[key] | {"scaleValuesRestoredToOriginal": True}
    ctx.standing.fields[FIELD] = progress | {f"upgrading{ctx.shape.title}Status": record}


def riders_of(definition: Definition) -> list[Json]:
    entries = []
    for rider in definition.riders:
        group, _, version = str(rider.manifest.get("apiVersion")).rpartition("/")
        kind, name = map(str, rider.identity)
        entries.append({"groupVersionKind": {"group": group, "version": version, "kind": kind}, "name": name})
    return entries


def _bounds(vertex: Json) -> Json | None:
    scale = vertex.get("scale")
    return (
        None if scale is None else {name: scale[name] for name in ("min", "max", "disabled") if name in scale}
    )


def _text(value: object) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
