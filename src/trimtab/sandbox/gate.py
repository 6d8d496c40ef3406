"""The process that makes the sandbox's namespaces: `python -m trimtab.sandbox.gate FOLDER COMMAND...`.

It stays in the host's PID namespace with the host's /proc, so that commands can join its network and
keep their own process IDs. Its child is process 1 inside; when that ends, the kernel ends all the rest.
"""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from trimtab.sandbox import linux
from trimtab.sandbox.layout import Layout


def main(layout: Layout, command: list[str]) -> NoReturn:
    linux.unshare(linux.NEW_USER | linux.NEW_NET | linux.NEW_MOUNT)
    linux.die_with_parent()
    # Only a process outside can map our user IDs. The supervisor does, then wakes us.
    os.kill(os.getpid(), signal.SIGSTOP)
    for name in ("resolv.conf", "nsswitch.conf"):
        if Path("/etc", name).exists():
            linux.bind(layout.state / name, Path("/etc", name))
    linux.unshare(linux.NEW_PID)
    if (first := os.fork()) == 0:
        _run_as_init(layout, command)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(first, signal.SIGKILL))
    os.waitpid(first, 0)
    sys.exit()


def _run_as_init(layout: Layout, command: list[str]) -> NoReturn:
    """Run the command, and reap the orphans that containers leave, until the command ends."""
    linux.die_with_parent()
    linux.unshare(linux.NEW_MOUNT)
    linux.mount("/proc", source="proc", kind="proc")
    # These belong to the whole host, and a kubelet started by root would change them.
    for path in ("/proc/sys/vm", "/proc/sys/kernel", "/sys/fs/cgroup"):
        linux.make_read_only(path)
    linux.cover(layout.scratch)
    child = os.posix_spawn(command[0], command, os.environ)
    while os.wait()[0] != child:
        pass
    sys.exit()


if __name__ == "__main__":
    main(Layout(Path(sys.argv[1])), sys.argv[2:])
