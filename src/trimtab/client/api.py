"""Connects with the caller's credentials, and offers each thing that a user can do as one method."""

import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass

from trimtab.client import explain, fleet, handback
from trimtab.client.catalogue import kind_named
from trimtab.client.errors import ClientError
from trimtab.client.inspector import Inspector
from trimtab.install.family import Family
from trimtab.kube import Api, ApiError, KubeError
from trimtab.kube.credentials import Credentials
from trimtab.kube.transport import HttpTransport
from trimtab.model import Key


@dataclass(frozen=True, slots=True)
class Client:
    """A connection to one cluster. Get one from `connect`."""

    api: Api
    namespace: str
    """The default namespace: that of the kubeconfig's context, or of the pod."""

    async def list_fleet(self, namespace: str | None = None) -> fleet.Fleet:
        """Lists the objects of every kind, with one list request for each. The namespace "" means all."""
        with _as_client_errors():
            return await fleet.list_fleet(self.api, self.namespace if namespace is None else namespace)

    async def watch_fleet(self, listed: fleet.Fleet, on_change: Callable[[fleet.Summary], None]) -> None:
        """Reports each change since that listing, until cancelled. A lost watch is logged and resumed."""
        await fleet.watch_fleet(self.api, listed, on_change)

    async def explain(
        self, kind: str, name: str, namespace: str | None = None, log_lines: int = 30
    ) -> explain.Explanation:
        """Says why an object is not ready, with the evidence. `kind` is any name that kubectl takes."""
        if (found := kind_named(kind)) is None:
            raise ClientError(f"Trimtab manages no kind named {kind!r}", 404)
        key = Key(namespace or self.namespace, name)
        with _as_client_errors():
            if not name or (subject := await self.api.get(found.resource, key)) is None:
                message = f"there is no {found.resource.kind} {name} in namespace {key.namespace}"
                raise ClientError(message, 404)
            return await explain.explain(Inspector(self.api, found, subject, time.time()), log_lines)

    async def hand_back(
        self,
        families: Sequence[Family] = tuple(Family),
        namespace: str = "",
        *,
        dry_run: bool = False,
        on_change: Callable[[str], None] = lambda _: None,
    ) -> handback.Handback:
        """Prepares objects for KubeRay or Numaplane, by default in all namespaces.

        It writes nothing in a dry run, or if there is an obstacle. `on_change` is called before each write.
        """
        with _as_client_errors():
            return await handback.hand_back(self.api, families, namespace, dry_run, on_change)


@asynccontextmanager
async def connect(kubeconfig: str | None = None, context: str | None = None) -> AsyncIterator[Client]:
    """Opens a client. The kubeconfig defaults to $KUBECONFIG, then the pod's account, then ~/.kube/config."""
    credentials = Credentials(kubeconfig, context)
    with _as_client_errors():
        access = await credentials.get()
    async with aclosing(HttpTransport(credentials)) as transport:
        yield Client(Api(transport), access.namespace)


@contextmanager
def _as_client_errors() -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        raise ClientError(str(error), error.code if isinstance(error, ApiError) else 0) from error
