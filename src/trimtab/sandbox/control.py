"""The requests that a handle sends to the inside: one line of JSON each way, over a Unix socket."""

import os
import socket
from typing import Literal

import msgspec

from trimtab.sandbox.errors import SandboxError
from trimtab.sandbox.layout import CONTROL_SOCKET, Layout

Verb = Literal["status", "cut", "mend", "stop_kubelet", "start_kubelet", "freeze", "thaw", "restart"]


class Request(msgspec.Struct, frozen=True):
    verb: Verb
    node: str = ""


class Faults(msgspec.Struct):
    """What has been done to the sandbox and not yet undone."""

    cut: set[str] = set()
    stopped_kubelets: set[str] = set()
    api_server_frozen: bool = False


class Reply(msgspec.Struct, frozen=True):
    faults: Faults
    error: str | None = None


def send(layout: Layout, request: Request) -> Faults:
    try:
        with _connect(layout) as connection, connection.makefile("rb") as replies:
            connection.sendall(msgspec.json.encode(request) + b"\n")
            reply = msgspec.json.decode(replies.readline(), type=Reply)
    except (OSError, msgspec.DecodeError) as error:
        raise SandboxError(f"no sandbox is running in {layout.directory}") from error
    if reply.error:
        raise SandboxError(reply.error)
    return reply.faults


def _connect(layout: Layout) -> socket.socket:
    # Going through a descriptor keeps the path short, however deep the folder is.
    folder = os.open(layout.state, os.O_PATH)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(f"/proc/self/fd/{folder}/{CONTROL_SOCKET}")
    except OSError:
        connection.close()
        raise
    finally:
        os.close(folder)
    return connection
