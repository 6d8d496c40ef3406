"""The objects that go with each child: the user's riders, and an ISB service's disruption budget."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from trimtab.model.digest import digest
from trimtab.model.meta import Resource
from trimtab.model.validation import InvalidSpec
from trimtab.numaflow import labels, manifests, mirror
from trimtab.numaflow.api.others import HPA, PDB, Content
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.definition import Rider
from trimtab.numaflow.rollout.shapes import ISB_SERVICE
from trimtab.numaflow.settings import Settings
from trimtab.planning.cause import Cause
from trimtab.planning.plan import Change, Delete
from trimtab.planning.reasons import Reason

ROLE = "rider"


def kinds(settings: Settings) -> list[Resource[Content]]:
    return [replace(each, role=ROLE) for each in settings.kinds]


def admit(ctx: RolloutContext, rider: Rider) -> mirror.Wanted:
    """Raises InvalidSpec."""
    where, namespace = f"spec.riders[{rider.position}].definition", ctx.subject.metadata.namespace
    permits = ctx.config.permitted_riders.admits
    wanted = manifests.admit(
        rider.manifest, where, namespace, kinds(ctx.settings), permits, "permittedRiders"
    )
    return replace(
        wanted, annotations={**wanted.annotations, labels.RIDER_HASH: digest(rider.manifest).hex()}
    )


def changes(ctx: RolloutContext, child: Child) -> Iterator[Change]:
    observed = ctx.observed
    existing = {
        (resource, each.name): each
        for resource in kinds(ctx.settings)
        for each in observed.related(resource)
        if each.is_owned_by(child.live)
    }
    for wanted in _wanted(ctx, child):
        wanted = replace(wanted, labels={**wanted.labels, labels.PARENT: ctx.subject.name})
        if absence := observed.unavailable.get(wanted.resource):
            ctx.missing_apis.append(wanted.resource)
            summary = f"Cannot make {wanted.resource.kind} {wanted.name}. {absence}"
            ctx.standing.fault = Cause(
                Reason.API_UNAVAILABLE, summary, "Install or grant that API, or remove the rider."
            )
        elif (present := existing.pop((wanted.resource, wanted.name), None)) is None:
            yield mirror.create(wanted, ctx.shape.child, child.live, f"it goes with {child.name}")
        elif patch := mirror.update(wanted, present, "it differs from its definition"):
            yield patch
    for (resource, _), unwanted in existing.items():
        if not unwanted.terminating and ctx.config.permitted_riders.admits(resource):
            yield Delete(
                resource=resource,
                target=unwanted,
                noun=resource.kind,
                why=f"{child.name} has no use for it now",
            )


def _wanted(ctx: RolloutContext, child: Child) -> Iterator[mirror.Wanted]:
    if ctx.shape is ISB_SERVICE:
        selector = {labels.COMPONENT: ctx.shape.component, labels.ISB_NAME: child.name}
        spec = {"maxUnavailable": 1, "selector": {"matchLabels": selector}}
        yield mirror.Wanted(replace(PDB, role=ROLE), child.name, {"spec": spec})
    for rider in child.definition.riders:
        # Checked again, since whoever may edit the child may edit its stored definition.
        with suppress(InvalidSpec):
            wanted = admit(ctx, rider)
            if not (child.pods and wanted.resource.kind == HPA.kind):  # It would undo the pinned scale.
                yield wanted
