"""HTTP to pods. Whatever listens there is a tenant's program, so every exchange is bounded."""

import asyncio
import errno
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import aiohttp
from yarl import URL

TIMEOUT_SECONDS = 4
MAX_REPLY_BYTES = 16 * 2**20
MAX_COMPLAINT_BYTES = 8192


class Refused(Exception):
    """The pod's network answered, but nothing listens on the port."""


class Silent(Exception):
    """No connection could be made."""


class BadReply(Exception):
    """Something listens, but did not give a usable answer."""

    def __init__(self, message: str, status: int = 0, complaint: str = "") -> None:
        super().__init__(message)
        self.status, self.complaint = status, complaint


class Call(NamedTuple):
    method: str
    ip: str
    port: int
    path: str
    headers: Mapping[str, str]
    body: bytes | None = None
    timeout: float | None = None


class Dialer(Protocol):
    async def send(self, call: Call) -> bytes:
        """The body of a 2xx reply. Raises Refused, Silent or BadReply."""


class HttpDialer:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            # A fresh connection each time: a pooled one says nothing about the network as it is now.
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(total=None, connect=TIMEOUT_SECONDS / 2),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=["Accept-Encoding"],
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def send(self, call: Call) -> bytes:
        path, _, query = call.path.partition("?")
        origin = URL.build(scheme="http", host=call.ip, port=call.port)
        # Taken as it is: a job's id may be "..", which must not become a step up the path.
        url = URL.build(
            scheme="http", authority=origin.raw_authority, path=path, query_string=query, encoded=True
        )
        try:
            async with (
                asyncio.timeout(call.timeout or TIMEOUT_SECONDS),
                self._session.request(
                    call.method, url, headers=call.headers, data=call.body, allow_redirects=False
                ) as response,
            ):
                if response.status == 400:
                    complaint = (await _read_bounded(response))[-MAX_COMPLAINT_BYTES:]
                    raise BadReply("HTTP 400", 400, complaint.decode(errors="replace"))
                if not 200 <= response.status < 300:
                    raise BadReply(f"HTTP {response.status}", response.status)
                return await _read_bounded(response)
        except aiohttp.ClientConnectorError as error:
            raise (Refused if error.errno == errno.ECONNREFUSED else Silent)(error.strerror) from error
        except aiohttp.ConnectionTimeoutError as error:
            raise Silent("the connection timed out") from error
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Not the error's text, which may quote whatever the pod sent.
            raise BadReply(type(error).__name__) from error


async def _read_bounded(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise BadReply(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
    return bytes(body)
