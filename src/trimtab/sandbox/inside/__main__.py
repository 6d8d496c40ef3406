"""`python -m trimtab.sandbox.inside FOLDER FD`: run the cluster, and print a line once it is ready."""

import asyncio
import contextlib
import resource
import signal
import socket
import sys
from pathlib import Path

import structlog
import uvloop

from trimtab.kube.api import Api
from trimtab.kube.transport import HttpTransport
from trimtab.sandbox.errors import SandboxError
from trimtab.sandbox.inside.api import AdminCredentials
from trimtab.sandbox.inside.cluster import Cluster
from trimtab.sandbox.layout import Blueprint


async def main(blueprint: Blueprint, listener: socket.socket) -> None:
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    transport = HttpTransport(AdminCredentials(blueprint))
    async with contextlib.aclosing(transport), asyncio.TaskGroup() as tasks:
        cluster = Cluster(blueprint, Api(transport), tasks)
        await cluster.start(listener)
        print("ready", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    # Standard output is only for the line that says that the cluster is ready.
    structlog.configure(logger_factory=structlog.WriteLoggerFactory(sys.stderr))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Containers inherit it.
    try:
        uvloop.run(main(Blueprint.load(Path(sys.argv[1])), socket.socket(fileno=int(sys.argv[2]))))
    except* SandboxError as failures:
        print(failures.exceptions[0], file=sys.stderr)
    except* asyncio.CancelledError:
        pass
