"""The objects that go with each child: the user's riders, and those that its workload always has."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from trimtab.model import InvalidSpec, Resource
from trimtab.model.digest import digest
from trimtab.numaflow import labels, manifests
from trimtab.numaflow.api.others import HPA, Content
from trimtab.numaflow.config import Settings
from trimtab.numaflow.rollout.child import Child, RenderedRider
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.planning import Dependent
from trimtab.planning.plan import Change, Delete

ROLE = "rider"


def kinds(settings: Settings) -> list[Resource[Content]]:
    return [replace(each, role=ROLE) for each in settings.kinds]


def admit(ctx: RolloutContext, rider: RenderedRider) -> Dependent:
    """The rider as a dependent. Raises InvalidSpec if it is not permitted."""
    namespace, permits = ctx.subject.metadata.namespace, ctx.config.permitted_riders.admits
    known, hashed = kinds(ctx.settings), {labels.RIDER_HASH: digest(rider.manifest).hex()}
    wanted = manifests.admit(rider.manifest, rider.path, namespace, known, permits, "permittedRiders")
    return replace(wanted, annotations={**wanted.annotations, **hashed})


def changes(ctx: RolloutContext, child: Child) -> Iterator[Change]:
    """Creates, restores and deletes the child's riders."""
    wanted, parent = [], {labels.PARENT: ctx.subject.name}
    for each in _wanted(ctx, child):
        if missing := ctx.require(each):
            ctx.fault = replace(missing, advice="Install or grant that API, or remove the rider.")
        else:
            wanted.append(replace(each, labels={**each.labels, **parent}, why=f"it goes with {child.name}"))
    related: manifests.Related = {each: ctx.observed.related(each) for each in kinds(ctx.settings)}
    why = f"{child.name} has no use for it now"
    for change in manifests.converge(wanted, related, child.resource, child.live, why):
        if not isinstance(change, Delete) or ctx.config.permitted_riders.admits(change.resource):
            yield change


def _wanted(ctx: RolloutContext, child: Child) -> Iterator[Dependent]:
    yield from ctx.workload.own_riders(child)
    for rider in child.definition.riders:
        # Checked again, since whoever may edit the child may edit its stored definition.
        with suppress(InvalidSpec):
            wanted = admit(ctx, rider)
            if not (child.pods and wanted.resource.kind == HPA.kind):  # It would undo the pinned scale.
                yield wanted
