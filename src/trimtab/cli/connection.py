"""How a command reaches the API server with its caller's credentials."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, NoReturn

import typer

from trimtab.kube.api import Api
from trimtab.kube.credentials import Credentials
from trimtab.kube.transport import HttpTransport
from trimtab.model.text import clean

Kubeconfig = Annotated[
    str | None,
    typer.Option(help="The kubeconfig file. The default is $KUBECONFIG, else the pod's own account."),
]
Context = Annotated[str | None, typer.Option(help="The kubeconfig context. The default is the current one.")]


@dataclass(frozen=True, slots=True)
class Connection:
    api: Api
    namespace: str
    """The context's namespace, or the pod's."""


@asynccontextmanager
async def connect(kubeconfig: str | None, context: str | None) -> AsyncIterator[Connection]:
    """Raises CredentialsError."""
    credentials = Credentials(kubeconfig, context)
    access = await credentials.get()
    async with aclosing(HttpTransport(credentials)) as transport:
        yield Connection(Api(transport), access.namespace)


def fail(message: str) -> NoReturn:
    typer.echo(f"trimtab: {clean(message)}", err=True)
    raise typer.Exit(1)
