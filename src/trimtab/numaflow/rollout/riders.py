"""The objects that go with each child: the user's riders, and those that its workload always has."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from trimtab.model.digest import digest
from trimtab.model.meta import Resource, View
from trimtab.model.validation import InvalidSpec
from trimtab.numaflow import labels, manifests
from trimtab.numaflow.api.others import HPA, Content
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.definition import RenderedRider
from trimtab.numaflow.settings import Settings
from trimtab.planning.dependents import Dependent
from trimtab.planning.plan import Change, Delete

ROLE = "rider"


def kinds(settings: Settings) -> list[Resource[Content]]:
    return [replace(each, role=ROLE) for each in settings.kinds]


def admit(ctx: RolloutContext, rider: RenderedRider) -> Dependent:
    """The rider as a dependent. Raises InvalidSpec if it is not permitted."""
    namespace, permits = ctx.subject.metadata.namespace, ctx.config.permitted_riders.admits
    wanted = manifests.admit(
        rider.manifest, rider.path, namespace, kinds(ctx.settings), permits, "permittedRiders"
    )
    return replace(
        wanted, annotations={**wanted.annotations, labels.RIDER_HASH: digest(rider.manifest).hex()}
    )


def changes(ctx: RolloutContext, child: Child) -> Iterator[Change]:
    """Creates, restores and deletes the child's riders."""
    existing: dict[tuple[Resource[View], str], View] = {
        (resource, each.name): each
        for resource in kinds(ctx.settings)
        for each in ctx.observed.related(resource)
        if each.is_owned_by(child.live)
    }
    for wanted in _wanted(ctx, child):
        own_labels = {**wanted.labels, labels.PARENT: ctx.subject.name}
        wanted = replace(wanted, labels=own_labels, why=f"it goes with {child.name}")
        if missing := ctx.require(wanted):
            ctx.fault = replace(missing, advice="Install or grant that API, or remove the rider.")
        else:
            present = existing.pop((wanted.resource, wanted.name), None)
            yield from manifests.apply(wanted, present, child.resource, child.live)
    why = f"{child.name} has no use for it now"
    for (resource, _), unwanted in existing.items():
        if not unwanted.terminating and ctx.config.permitted_riders.admits(resource):
            yield Delete(resource=resource, target=unwanted, noun=resource.kind, why=why)


def _wanted(ctx: RolloutContext, child: Child) -> Iterator[Dependent]:
    yield from ctx.workload.own_riders(child)
    for rider in child.definition.riders:
        # Checked again, since whoever may edit the child may edit its stored definition.
        with suppress(InvalidSpec):
            wanted = admit(ctx, rider)
            if not (child.pods and wanted.resource.kind == HPA.kind):  # It would undo the pinned scale.
                yield wanted
