"""`python -m trimtab.sandbox.inside FOLDER FD`: run the cluster, and print a line once it is ready."""

import asyncio
import contextlib
import logging
import resource
import signal
import socket
import sys
from pathlib import Path

import uvloop

from trimtab.sandbox.api import Api
from trimtab.sandbox.errors import SandboxError
from trimtab.sandbox.inside.cluster import Cluster
from trimtab.sandbox.layout import Blueprint


async def main(blueprint: Blueprint, listener: socket.socket) -> None:
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    async with contextlib.aclosing(Api(blueprint)) as api, asyncio.TaskGroup() as tasks:
        cluster = Cluster(blueprint, api, tasks)
        await cluster.start(listener)
        print("ready", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Containers inherit it.
    try:
        uvloop.run(main(Blueprint.load(Path(sys.argv[1])), socket.socket(fileno=int(sys.argv[2]))))
    except* SandboxError as failures:
        print(failures.exceptions[0], file=sys.stderr)
    except* asyncio.CancelledError:
        pass
