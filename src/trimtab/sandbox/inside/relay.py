"""Forwards connections between the host and the sandbox: in to the API server, and out to the registry."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def to(dial: Callable[[], Awaitable[Stream]]) -> Callable[..., Awaitable[None]]:
    """A handler for `asyncio.start_server` that joins each client to a connection from `dial`."""

    async def relay(client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(client_writer), contextlib.suppress(OSError):
            server_reader, server_writer = await dial()
            await asyncio.gather(_copy(client_reader, server_writer), _copy(server_reader, client_writer))

    return relay


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    # Closing the writer also ends the copy that runs the other way.
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while (data := await reader.read(1 << 18)) and not writer.is_closing():
            writer.write(data)
            await writer.drain()
