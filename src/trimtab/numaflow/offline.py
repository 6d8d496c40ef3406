"""What the planners would make of a new object, with no cluster to ask."""

from dataclasses import replace

import msgspec

from trimtab.model.core import Custom
from trimtab.model.meta import Json
from trimtab.model.validation import InvalidSpec, Problem
from trimtab.numaflow import manifests
from trimtab.numaflow.api.crds import CONTROLLER, CONTROLLER_PREFIX
from trimtab.numaflow.api.others import MANAGED
from trimtab.numaflow.controller.installation import read_spec
from trimtab.numaflow.rollout import definition, shapes

_SHAPES = {each.rollout.kind: each for each in (shapes.MONO_VERTEX, shapes.PIPELINE, shapes.ISB_SERVICE)}


def objects(kind: str, subject: Custom) -> list[Json]:
    """Raises InvalidSpec. Which riders and versions are permitted is for the operator's configuration."""
    spec, namespace = msgspec.json.decode(subject.spec), subject.metadata.namespace
    if kind == CONTROLLER.kind:
        read_spec(spec, "spec")
        return []
    if kind not in _SHAPES:
        read_spec(spec.get("controller"), "spec.controller")
        if not subject.name.startswith(CONTROLLER_PREFIX):
            raise InvalidSpec([Problem("metadata.name", f"must begin with {CONTROLLER_PREFIX}")])
        metadata = {"name": subject.name, "namespace": namespace}
        return [
            {
                "apiVersion": CONTROLLER.api_version,
                "kind": CONTROLLER.kind,
                "metadata": metadata,
                "spec": spec["controller"],
            }
        ]
    shape, name = _SHAPES[kind], f"{subject.name}-0"
    order = definition.read_order(shape, subject)
    made = order.render(name, f"{order.isb_rollout}-0")
    for rider in made.riders:
        its_own = replace(
            MANAGED[0], api_version=str(rider.manifest.get("apiVersion")), kind=str(rider.identity[0])
        )
        where = f"spec.riders[{rider.position}].definition"
        manifests.admit(rider.manifest, where, namespace, [its_own], lambda _: True, "")
    marks: Json = {
        "name": name,
        "namespace": namespace,
        "labels": made.labels,
        "annotations": made.annotations,
    }
    child = {
        "apiVersion": shape.child.api_version,
        "kind": shape.child.kind,
        "metadata": marks,
        "spec": made.spec,
    }
    return [child, *(rider.manifest for rider in made.riders)]
