"""The objects that go with each child: the user's riders, and an ISB service's disruption budget."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from trimtab.model.conditions import Cause
from trimtab.model.digest import digest
from trimtab.model.meta import Resource
from trimtab.model.plan import Change, Delete
from trimtab.model.validation import InvalidSpec
from trimtab.numaflow import labels, manifests, mirror
from trimtab.numaflow.api.others import HPA, PDB, Content
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.definition import Rider
from trimtab.numaflow.rollout.scene import Scene
from trimtab.numaflow.rollout.shapes import ISB_SERVICE
from trimtab.numaflow.settings import Settings

ROLE = "rider"


def kinds(settings: Settings) -> list[Resource[Content]]:
    return [replace(each, role=ROLE) for each in settings.kinds]


def admit(scene: Scene, rider: Rider) -> mirror.Wanted:
    """Raises InvalidSpec."""
    where, namespace = f"spec.riders[{rider.position}].definition", scene.subject.metadata.namespace
    permits = scene.config.permitted_riders.admits
    wanted = manifests.admit(
        rider.manifest, where, namespace, kinds(scene.settings), permits, "permittedRiders"
    )
    return replace(
        wanted, annotations={**wanted.annotations, labels.RIDER_HASH: digest(rider.manifest).hex()}
    )


def changes(scene: Scene, child: Child) -> Iterator[Change]:
    observed = scene.observed
    existing = {
        (resource, each.name): each
        for resource in kinds(scene.settings)
        for each in observed.related(resource)
        if each.is_owned_by(child.live)
    }
    for wanted in _wanted(scene, child):
        wanted = replace(wanted, labels={**wanted.labels, labels.PARENT: scene.subject.name})
        if absence := observed.unavailable.get(wanted.resource):
            scene.missing_apis.append(wanted.resource)
            summary = f"Cannot make {wanted.resource.kind} {wanted.name}. {absence}"
            scene.standing.fault = Cause(
                "ApiUnavailable", summary, "Install or grant that API, or remove the rider."
            )
        elif (present := existing.pop((wanted.resource, wanted.name), None)) is None:
            yield mirror.create(wanted, scene.shape.child, child.live, f"it goes with {child.name}")
        elif patch := mirror.update(wanted, present, "it differs from its definition"):
            yield patch
    for (resource, _), unwanted in existing.items():
        if not unwanted.terminating and scene.config.permitted_riders.admits(resource):
            yield Delete(
                resource=resource,
                target=unwanted,
                noun=resource.kind,
                why=f"{child.name} has no use for it now",
            )


def _wanted(scene: Scene, child: Child) -> Iterator[mirror.Wanted]:
    if scene.shape is ISB_SERVICE:
        selector = {labels.COMPONENT: scene.shape.component, labels.ISB_NAME: child.name}
        spec = {"maxUnavailable": 1, "selector": {"matchLabels": selector}}
        yield mirror.Wanted(replace(PDB, role=ROLE), child.name, {"spec": spec})
    for rider in child.definition.riders:
        # Checked again, since whoever may edit the child may edit its stored definition.
        with suppress(InvalidSpec):
            wanted = admit(scene, rider)
            if not (child.pods and wanted.resource.kind == HPA.kind):  # It would undo the pinned scale.
                yield wanted
