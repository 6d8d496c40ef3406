"""What the commands share: their options, connecting, printing YAML, and exiting on an error."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import Annotated, NoReturn, TypeVar

import typer
import yaml
from typer import Option

from trimtab.client import Client, ClientError, Family, connect
from trimtab.model import clean

Kubeconfig = Annotated[
    str | None, Option(help="The kubeconfig. By default $KUBECONFIG, the pod's account or ~/.kube/config.")
]
Context = Annotated[str | None, Option(help="The kubeconfig context. The default is the current one.")]
Namespace = Annotated[str | None, Option("--namespace", "-n", help="The default is the context's.")]
Workloads = Annotated[str, Option(help=f"The families of kinds, with commas: {', '.join(Family)}.")]

T = TypeVar("T")


def families(text: str) -> list[Family]:
    """Parses the value of --workloads."""
    names = {name.strip().lower() for name in text.split(",")} - {""}
    if not names or not names <= set(Family):
        raise typer.BadParameter(f"{text!r} is not a list of {', '.join(Family)}", param_hint="--workloads")
    return [family for family in Family if family in names]


def with_client(kubeconfig: str | None, context: str | None, use: Callable[[Client], Awaitable[T]]) -> T:
    """Connects, runs `use`, and exits with 1 if either fails."""

    async def connected() -> T:
        async with connect(kubeconfig, context) as client:
            return await use(client)

    try:
        return asyncio.run(connected())
    except ClientError as error:
        fail(str(error))


def fail(message: str) -> NoReturn:
    typer.echo(f"trimtab: {clean(message)}", err=True)
    raise typer.Exit(1)


class _WithoutAnchors(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def print_documents(documents: Iterable[object]) -> None:
    yaml.dump_all(list(documents), sys.stdout, _WithoutAnchors, sort_keys=False, explicit_start=True)
