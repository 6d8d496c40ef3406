"""The requests that a handle sends to the inside: one line of JSON each way, over a Unix socket."""

import os
import socket
from contextlib import ExitStack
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
    """Sends a request to the running sandbox, and returns the faults that are then in place."""
    try:
        with ExitStack() as stack, socket.socket(socket.AF_UNIX) as connection:
            # Going through a descriptor keeps the path short, however deep the folder is.
            folder = os.open(layout.state, os.O_PATH)
            stack.callback(os.close, folder)
            connection.connect(f"/proc/self/fd/{folder}/{CONTROL_SOCKET}")
            replies = stack.enter_context(connection.makefile("rb"))
            connection.sendall(msgspec.json.encode(request) + b"\n")
            reply = msgspec.json.decode(replies.readline(), type=Reply)
    except (OSError, msgspec.DecodeError) as error:
        raise SandboxError(f"no sandbox is running in {layout.directory}") from error
    if reply.error:
        raise SandboxError(reply.error)
    return reply.faults
