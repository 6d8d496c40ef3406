"""The little of a Kubernetes client that the sandbox needs for itself."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import aiohttp
import msgspec

from trimtab.sandbox.layout import Blueprint

log = logging.getLogger(__name__)

MERGE = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"
_WATCH_SECONDS = 600


class Unanswered(Exception):
    """The API server is down, frozen or overloaded. Trying again may work."""


async def insist(attempt: Callable[[], Awaitable[object]]) -> None:
    """Repeat a request until the API server answers it."""
    while True:
        try:
            await attempt()
            return
        except Unanswered:
            await asyncio.sleep(0.5)


class Metadata(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class Object(msgspec.Struct, rename="camel", gc=False):
    metadata: Metadata


T = TypeVar("T", bound=Object)


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    next_page: str = msgspec.field(name="continue", default="")


class _Page(msgspec.Struct, Generic[T]):
    metadata: _ListMetadata
    items: list[T]


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class Api:
    def __init__(self, blueprint: Blueprint) -> None:
        trust = ssl.create_default_context(cafile=blueprint.layout.state / "ca.crt")
        self._session = aiohttp.ClientSession(
            blueprint.api_url,
            connector=aiohttp.TCPConnector(ssl=trust, limit=0),
            headers={"Authorization": f"Bearer {blueprint.token}", "User-Agent": "trimtab-sandbox"},
            skip_auto_headers=["Accept-Encoding"],
            timeout=aiohttp.ClientTimeout(total=30),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def exists(self, path: str) -> bool:
        return (await self._request("GET", path))[0] == 200

    async def write(self, method: str, path: str, body: object, kind: str = "application/json") -> bool:
        """Returns whether the write was accepted. Being too late (404, 409) is routine."""
        # Nobody reads the reply, so ask for the form that costs the server least.
        headers = {"Content-Type": kind, "Accept": "application/vnd.kubernetes.protobuf"}
        status, reply = await self._request(method, path, msgspec.json.encode(body), headers)
        if status >= 400 and status not in (404, 409):
            log.warning("%s %s: %d %r", method, path, status, reply[:500])
        return status < 400

    async def list(self, path: str, kind: type[T], **query: str) -> tuple[list[T], str]:
        """Every object, and the version to watch from."""
        decoder = msgspec.json.Decoder(_Page[kind])  # type: ignore[valid-type]
        items: list[T] = []
        query["limit"] = "1000"
        while True:
            status, body = await self._request("GET", path, query=query)
            if status != 200:
                raise Unanswered(f"GET {path}: {status}")
            page = decoder.decode(body)
            items += page.items
            if not page.metadata.next_page:
                return items, page.metadata.resource_version
            query["continue"] = page.metadata.next_page

    async def follow(
        self, path: str, kind: type[T], changed: Callable[[T], None], gone: Callable[[str], None]
    ) -> None:
        """Report each object as it changes, and the UID of each that goes, for ever."""
        follower = _Follower(kind, changed, gone)
        while True:
            try:
                if not follower.version:
                    follower.reset(*await self.list(path, kind))
                await self._watch(path, follower)
            except (Unanswered, aiohttp.ClientError, TimeoutError):
                await asyncio.sleep(0.5)

    async def _watch(self, path: str, follower: "_Follower[T]") -> None:
        query = {
            "watch": "true",
            "resourceVersion": follower.version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        timeout = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 30)
        async with self._session.get(path, params=query, timeout=timeout) as response:
            if response.status == 410:
                follower.version = ""
            response.raise_for_status()
            unfinished = b""
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in lines:
                    follower.hear(line)

    async def _request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        query: dict[str, str] | None = None,
    ) -> tuple[int, bytes]:
        try:
            async with self._session.request(method, path, data=body, headers=headers, params=query) as reply:
                if reply.status == 429 or reply.status >= 500:
                    raise Unanswered(f"{method} {path}: {reply.status}")
                return reply.status, await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unanswered(f"{method} {path}: {error!r}") from error


class _Follower(Generic[T]):
    """Where one watch has got to."""

    def __init__(self, kind: type[T], changed: Callable[[T], None], gone: Callable[[str], None]) -> None:
        self.version = ""
        self._events = msgspec.json.Decoder(_Event)
        self._objects = msgspec.json.Decoder(kind)
        self._changed = changed
        self._gone = gone
        self._uids: set[str] = set()

    def reset(self, items: list[T], version: str) -> None:
        uids = {item.metadata.uid for item in items}
        for uid in self._uids - uids:
            self._gone(uid)
        for item in items:
            self._changed(item)
        self._uids, self.version = uids, version

    def hear(self, line: bytes) -> None:
        event = self._events.decode(line)
        if event.type == "ERROR":
            self.version = ""
            raise Unanswered("the watch has expired")
        if event.type == "BOOKMARK":
            self.version = msgspec.json.decode(event.object, type=Object).metadata.resource_version
            return
        item = self._objects.decode(event.object)
        self.version = item.metadata.resource_version
        if event.type == "DELETED":
            self._uids.discard(item.metadata.uid)
            self._gone(item.metadata.uid)
        else:
            self._uids.add(item.metadata.uid)
            self._changed(item)
