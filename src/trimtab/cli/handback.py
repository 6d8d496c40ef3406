"""`trimtab handback`: makes objects fit for KubeRay or Numaplane again, and lists what is in the way."""

import asyncio
import time
from collections.abc import Iterator
from typing import Annotated

import typer

from trimtab.cli.catalogue import BY_FAMILY, Workloads, families
from trimtab.cli.connection import Context, Kubeconfig, connect, fail
from trimtab.cli.survey import Survey
from trimtab.install.family import Family
from trimtab.kube.api import Api
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.lease import LEASE
from trimtab.model.core import Custom
from trimtab.model.meta import moment
from trimtab.model.text import clean
from trimtab.numaflow import switching as numaplane
from trimtab.planning.kind import Kind
from trimtab.planning.observed import PAUSED, Observed
from trimtab.planning.plan import Delete, Patch, annotate, write_status
from trimtab.ray import switching as kuberay

EVERY_FAMILY = ",".join(Family)


def command(
    workloads: Workloads = EVERY_FAMILY,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The default is all of them.")] = "",
    dry_run: Annotated[bool, typer.Option(help="Only list. This works while Trimtab runs.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Prepare for a return to KubeRay or Numaplane. Exits with 1 if something blocks the way."""
    try:
        blocked = asyncio.run(_hand_back(kubeconfig, context, families(workloads), namespace, dry_run))
    except KubeError as error:
        fail(str(error))
    if blocked:
        fail("nothing was changed, since something blocks the way back")
    typer.echo("Nothing blocks the way back." + ("" if dry_run else " Start the other operator now."))


async def _hand_back(
    kubeconfig: str | None, context: str | None, chosen: list[Family], namespace: str, dry_run: bool
) -> bool:
    async with connect(kubeconfig, context) as connection:
        api, obstacles, changes = connection.api, list[str](), list[Patch | Delete]()
        for family in chosen:
            obstacles += [] if dry_run else await _running_trimtabs(api, family, namespace)
            for kind in (entry.kind for entry in BY_FAMILY[family]):
                for subject in await _list(api, kind, namespace):
                    survey = Survey(api, kind, subject, time.time())
                    observed = await survey.observe()
                    found = [
                        *_obstacles(family, kind, observed),
                        *(f"Cannot read {what}: {why}." for what, why in survey.unread.items()),
                    ]
                    obstacles += (f"{kind.resource.kind} {subject.key}: {each}" for each in found)
                    changes += _tidying(family, kind, observed)
        for line in obstacles:
            typer.echo(clean(f"Blocked: {line}"))
        for change in changes:
            doing = "Would tidy" if dry_run or obstacles else "Tidying"
            typer.echo(clean(f"{doing} {change.resource.kind} {change.key}: {change.why}"))
            if not (dry_run or obstacles):
                await _apply(api, change)
        return bool(obstacles)


async def _list(api: Api, kind: Kind, namespace: str) -> list[Custom]:
    try:
        return await api.list(kind.resource, namespace)
    except ApiError as error:
        if error.code == 404:
            return []
        raise


async def _running_trimtabs(api: Api, family: Family, namespace: str) -> list[str]:
    found = []
    for lease in await api.list(LEASE, "", {"fieldSelector": f"metadata.name={family.lease}"}):
        expires_at = (moment(lease.spec.renew_time) or 0) + (lease.spec.lease_duration_seconds or 0)
        concerned = not (namespace and lease.declared_scope) or namespace in (
            lease.declared_scope or ""
        ).split(",")
        if lease.is_trimtabs and lease.spec.holder_identity and concerned and expires_at > time.time():
            found.append(f"Trimtab still holds the Lease {lease.key}. Scale it to 0 first.")
    return found


def _obstacles(family: Family, kind: Kind, observed: Observed) -> Iterator[str]:
    if observed.paused:
        yield f"Only Trimtab obeys {PAUSED}. Remove it, once the object may be acted on."
    yield from (
        kuberay.obstacles(kind.resource.kind, observed)
        if family is Family.RAY
        else numaplane.obstacles(observed)
    )


def _tidying(family: Family, kind: Kind, observed: Observed) -> Iterator[Patch | Delete]:
    theirs, subject = kuberay if family is Family.RAY else numaplane, observed.subject
    status = subject.stored_status()
    kept = [each for each in status.get("conditions", ()) if theirs.knows(kind.resource.kind, each["type"])]
    if "conditions" in status:
        yield from filter(
            None, [write_status(kind.resource, subject, status | {"conditions": kept}, "our conditions go")]
        )
    for resource, view in (
        (kind.resource, subject),
        *((each, child) for each in observed.children for child in observed.owned(each)),
    ):
        if stale := {key: None for key in theirs.OUR_RECORDS if key in view.metadata.annotations}:
            yield annotate(
                resource, view, dict(stale), "our records go, since they would be out of date on a return"
            )
        if resource.kind == "PodDisruptionBudget" and family is Family.RAY:
            yield Delete(resource=resource, target=view, why="nothing would keep it up to date")


async def _apply(api: Api, change: Patch | Delete) -> None:
    if isinstance(change, Delete):
        await api.delete(change.resource, change.key, change.target.uid)
    else:
        metadata = change.changes.get("metadata", {}) | {"uid": change.target.uid}
        await api.patch(
            change.resource, change.key, change.changes | {"metadata": metadata}, change.subresource
        )
