"""The definition of a child that Numaplane made, which carries none."""

from copy import deepcopy

import msgspec

from trimtab.model.meta import Json
from trimtab.model.validation import convert, without_nulls
from trimtab.numaflow import labels
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.labels import State
from trimtab.numaflow.rollout.definition import Definition, Order
from trimtab.planning import conditions
from trimtab.planning.status import READY


def was_run_by_another(status: Json) -> bool:
    """Whether Numaplane has applied a spec since we last looked, which outdates the stored definitions."""
    ready = conditions.find(status, READY)
    return ready is not None and ready.get("observedGeneration", 0) < status.get("observedGeneration", 0)


def infer(order: Order, child: Content, state: State, status: Json, generation: int) -> Definition:
    """Raises InvalidSpec if the child's own spec cannot be read."""
    shape, spec = order.shape, without_nulls(deepcopy(child.spec or {}))
    convert(spec, shape.inner, f"{shape.child.kind} {child.name}: spec")
    wanted = order.render(child.name, spec.get(ISB_FIELD, ""))
    progress = status.get("progressiveStatus", {})
    if status.get("observedGeneration") == generation:
        settled = status.get("phase") == "Deployed" and not status.get("upgradeInProgress")
        on_trial = progress.get(f"upgrading{shape.title}Status", {}).get("name") == child.name
        if (state is State.PROMOTED and settled) or (state is State.TRIAL and on_trial):
            return wanted
    promoted = progress.get(f"promoted{shape.title}Status", {})
    if promoted.get("name") == child.name and not promoted.get("scaleValuesRestoredToOriginal"):
        for name, vertex in shape.vertices(spec, child.name).items():
            if name in promoted.get("scaleValues", {}):
                _restore_scale(vertex, promoted["scaleValues"][name].get("originalScaleMinMax", ""))
    instance = {key: text for key, text in child.metadata.annotations.items() if key == labels.INSTANCE}
    annotations = {key: text for key, text in wanted.annotations.items() if key != labels.INSTANCE} | instance
    definition = Definition(spec, wanted.labels, annotations, wanted.riders)
    # Its own may show a pause of Numaplane's, and a size that the autoscaler chose.
    return definition.with_spec(lifecycle=wanted.spec.get("lifecycle"), replicas=wanted.spec.get("replicas"))


def earlier_pods(status: Json, title: str) -> dict[str, int]:
    """The sizes that Numaplane noted before it halved the promoted child."""
    progress = status.get("progressiveStatus", {})
    values = progress.get(f"promoted{title}Status", {}).get("scaleValues", {})
    historical: dict[str, int] = progress.get("historicalPodCount", {})
    return historical | {name: each.get("initial", 0) for name, each in values.items()}


def _restore_scale(vertex: Json, original: str) -> None:
    try:
        bounds = msgspec.json.decode(original, type=dict[str, int | bool | None] | None) or {}
    except msgspec.DecodeError:
        return
    rest = {
        name: value
        for name, value in vertex.pop("scale", {}).items()
        if name not in ("min", "max", "disabled")
    }
    if scale := rest | {
        name: value for name, value in bounds.items() if value is not None and value is not False
    }:
        vertex["scale"] = scale
