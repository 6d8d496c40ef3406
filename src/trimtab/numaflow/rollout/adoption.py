"""Finds the definition of a child. One that Numaplane made carries none, so it is inferred."""

from contextlib import suppress
from copy import deepcopy

import msgspec

from trimtab.model import InvalidSpec, Json
from trimtab.model.validation import convert, without_nulls
from trimtab.numaflow import labels, status
from trimtab.numaflow.api.inner import ISB_FIELD, SCALE_BOUNDS
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.labels import State
from trimtab.numaflow.rollout.child import DEFINITION, Definition
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.spec import RolloutSpec
from trimtab.planning import READY


def definition_of(ctx: RolloutContext, child: Content, state: State) -> Definition | None:
    """The stored definition, else an inferred one, else None."""
    ready = ctx.stored.condition(READY)
    # Numaplane does not write Ready. If that lags, Numaplane has applied a spec since we stored ours.
    outdated = ready is not None and ready.observed_generation < ctx.stored.observed_generation
    if not outdated and (stored := DEFINITION.read(child)):
        with suppress(InvalidSpec):
            stored = stored.with_spec()  # Drops nulls, which only an edit by hand can have put there.
            convert(stored.spec, ctx.workload.spec_type, "")
            return stored
    try:
        return _infer(ctx, ctx.spec, child, state) if ctx.spec else None
    except InvalidSpec as error:
        ctx.fault = status.invalid(error)
        return None


def _infer(ctx: RolloutContext, rollout_spec: RolloutSpec, child: Content, state: State) -> Definition:
    workload, spec = ctx.workload, without_nulls(deepcopy(child.spec or {}))
    convert(spec, workload.spec_type, f"{workload.child.kind} {child.name}: spec")
    wanted = rollout_spec.render(child.name, spec.get(ISB_FIELD, ""))
    if ctx.stored.observed_generation == ctx.subject.metadata.generation:
        settled = ctx.stored.phase == "Deployed" and not ctx.stored.upgrade_in_progress
        on_trial = ctx.progress.get(workload.trial_key, {}).get("name") == child.name
        if (state is State.PROMOTED and settled) or (state is State.TRIAL and on_trial):
            return wanted
    promoted = ctx.progress.get(workload.promoted_key, {})
    if promoted.get("name") == child.name and not promoted.get("scaleValuesRestoredToOriginal"):
        for name, vertex in workload.vertices(spec, child.name).items():
            if name in promoted.get("scaleValues", {}):
                _restore_scale(vertex, promoted["scaleValues"][name].get("originalScaleMinMax", ""))
    instance = {key: text for key, text in child.metadata.annotations.items() if key == labels.INSTANCE}
    annotations = {key: text for key, text in wanted.annotations.items() if key != labels.INSTANCE} | instance
    definition = Definition(spec, wanted.labels, annotations, wanted.riders)
    # The child's own spec may show a pause of Numaplane's, and a size that the autoscaler chose.
    return definition.with_spec(lifecycle=wanted.spec.get("lifecycle"), replicas=wanted.spec.get("replicas"))


def _restore_scale(vertex: Json, original: str) -> None:
    try:
        bounds = msgspec.json.decode(original, type=dict[str, int | bool | None] | None) or {}
    except msgspec.DecodeError:
        return
    scale = {name: value for name, value in vertex.pop("scale", {}).items() if name not in SCALE_BOUNDS}
    scale |= {name: value for name, value in bounds.items() if value is not None and value is not False}
    if scale:
        vertex["scale"] = scale
