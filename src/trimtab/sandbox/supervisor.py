"""The sandbox's one process with the host's network: `python -m trimtab.sandbox.supervisor FOLDER FD`.

It starts the inside, serves images to it (which may take a download), and ends it when told to or when
its owner dies. The owner holds our standard input: an end of file means that the owner has died,
and a line means that we should outlive it. FD is the listening socket that the host's kubeconfig points to.
"""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import msgspec

from trimtab.sandbox import linux, namespaces, registry
from trimtab.sandbox.errors import SandboxError
from trimtab.sandbox.layout import Blueprint, Pids


def main(blueprint: Blueprint, listener: int) -> None:
    command = [sys.executable, "-m", "trimtab.sandbox.inside.cluster", blueprint.directory, str(listener)]
    if blueprint.sealed:
        command = [sys.executable, "-m", "trimtab.sandbox.gate", blueprint.directory, *command]
    inside = subprocess.Popen(linux.tied_to_parent(command), stdin=subprocess.DEVNULL, pass_fds=[listener])
    network = None
    try:
        blueprint.layout.pids.write_bytes(msgspec.json.encode(Pids(os.getpid(), inside.pid)))
        if blueprint.sealed:
            network = _open_gate(inside.pid, blueprint)
        asyncio.run(_serve(blueprint, inside))
    finally:
        inside.terminate()
        inside.send_signal(signal.SIGCONT)
        inside.wait()
        if network is not None:
            namespaces.kill_members(network)
        shutil.rmtree(blueprint.layout.scratch, ignore_errors=True)


def _open_gate(pid: int, blueprint: Blueprint) -> int:
    """Map the user IDs while the gate has stopped itself. Returns its network namespace, held open."""
    _, status = os.waitpid(pid, os.WUNTRACED)
    if not os.WIFSTOPPED(status):
        raise SandboxError("the namespaces could not be made")
    namespaces.map_ids(pid, containers=not blueprint.simulated)
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    os.kill(pid, signal.SIGCONT)
    return network


async def _serve(blueprint: Blueprint, inside: subprocess.Popen[bytes]) -> None:
    done = asyncio.Event()
    loop = asyncio.get_running_loop()

    def read_from_owner() -> None:
        loop.remove_reader(sys.stdin)
        if not os.read(sys.stdin.fileno(), 64):
            done.set()

    loop.add_reader(sys.stdin, read_from_owner)
    loop.add_reader(os.pidfd_open(inside.pid), done.set)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, done.set)
    async with registry.serving(blueprint):
        await done.wait()


if __name__ == "__main__":
    try:
        main(Blueprint.load(Path(sys.argv[1])), int(sys.argv[2]))
    except SandboxError as error:
        sys.exit(str(error))
