"""`trimtab handback`: prepares for a return to KubeRay or Numaplane."""

from typing import Annotated

import typer

from trimtab.cli.common import Context, Kubeconfig, Workloads, fail, families, with_client
from trimtab.client import Family

EVERY_FAMILY = ",".join(Family)


def command(
    workloads: Workloads = EVERY_FAMILY,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The default is all of them.")] = "",
    dry_run: Annotated[bool, typer.Option(help="Only list. This works while Trimtab runs.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Prepare for a return to KubeRay or Numaplane. Exits with 1 if something blocks the way."""
    chosen = families(workloads)
    result = with_client(
        kubeconfig,
        context,
        lambda client: client.hand_back(chosen, namespace, dry_run=dry_run, on_change=_show),
    )
    for obstacle in result.obstacles:
        typer.echo(f"Blocked: {obstacle}")
    for change in () if result.applied else result.changes:
        typer.echo(f"Would tidy {change}")
    if result.obstacles:
        fail("nothing was changed, since something blocks the way back")
    typer.echo("Nothing blocks the way back." + ("" if dry_run else " Start the other operator now."))


def _show(change: str) -> None:
    typer.echo(f"Tidying {change}")
