"""The API server as the sandbox's own controllers use it: as an administrator, and with any type of patch."""

import asyncio
import random
import ssl
from collections.abc import Awaitable, Callable

import msgspec
import structlog

from trimtab.kube import Api, ApiError, ApiRequest, KubeError, Reflector, Store
from trimtab.kube.credentials import Access, Credentials
from trimtab.model import Resource
from trimtab.model.meta import V
from trimtab.sandbox.layout import Blueprint

STRATEGIC_MERGE = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"
# Nobody reads the reply to a write, so this accepts the form that costs the server least.
_WRITE_HEADERS = {"Accept": "application/vnd.kubernetes.protobuf", "User-Agent": "trimtab-sandbox"}

log = structlog.get_logger()


class AdminCredentials(Credentials):
    """The sandbox's token. Loading its kubeconfig instead would leave a temporary file on the host."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        trust = ssl.create_default_context(cafile=blueprint.layout.state / "ca.crt")
        self._fixed = Access(blueprint.api_url, trust, f"Bearer {blueprint.token}", "default")

    async def get(self) -> Access:
        return self._fixed


async def exists(api: Api, path: str) -> bool:
    try:
        await api.send(ApiRequest("GET", path))
    except ApiError:
        return False
    return True


async def write(api: Api, method: str, path: str, body: object, patch_type: str = "", **query: str) -> bool:
    """Returns whether the write was accepted. Raises KubeError only where trying again may work."""
    headers = _WRITE_HEADERS | ({"Content-Type": patch_type} if patch_type else {})
    try:
        await api.send(ApiRequest(method, path, query, msgspec.json.encode(body), headers))
    except ApiError as error:
        if error.code == 429 or error.code >= 500:
            raise
        if error.code not in (404, 409):  # Those mean that the write came too late, which is routine.
            log.warning("a write was refused", method=method, path=path, error=str(error))
        return False
    return True


async def retry(attempt: Callable[[], Awaitable[object]]) -> None:
    """Repeats a request until the API server answers it."""
    while True:
        try:
            await attempt()
            return
        except KubeError:
            await asyncio.sleep(0.5)


async def watch(
    api: Api,
    resource: Resource[V],
    changed: Callable[[V], None],
    deleted: Callable[[V], None] = lambda _: None,
) -> None:
    """Reports each object as it changes or is deleted, until cancelled."""

    def report(old: V | None, new: V | None) -> None:
        if old and (new is None or new.uid != old.uid):
            deleted(old)
        if new:
            changed(new)

    store = Store[V]()
    store.listen(report)
    await Reflector(api, resource, store, "", random.Random()).run()
