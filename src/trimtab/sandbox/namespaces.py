"""Checks that the host allows namespaces, maps their user IDs, and ends the processes in them."""

import contextlib
import os
import pwd
import signal
import subprocess
from pathlib import Path

from trimtab.sandbox.errors import SandboxError

_ID_COUNT = 65536


def why_forbidden() -> str | None:
    """Try the namespaces out. Returns the host's refusal, or None if there is none."""
    probe = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"]
    result = subprocess.run(probe, capture_output=True, text=True, check=False)
    return None if result.returncode == 0 else result.stderr.strip() or "unshare failed"


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def subordinate_start(table: str, owners: tuple[str, ...]) -> int | None:
    """The first ID of a large enough range in the text of /etc/subuid or /etc/subgid."""
    for line in table.splitlines():
        match line.strip().split(":"):
            case [owner, start, count] if owner in owners and int(count) >= _ID_COUNT:
                return int(start)
    return None


def own_subordinate_start(kind: str) -> int | None:
    table = Path(f"/etc/sub{kind}")
    return subordinate_start(table.read_text(), (user_name(), str(os.getuid()))) if table.exists() else None


def map_ids(pid: int, *, containers: bool) -> None:
    """Make the caller root in the user namespace of `pid`. Containers need other users too."""
    if not containers:
        Path(f"/proc/{pid}/setgroups").write_text("deny")
    for kind, own in (("uid", os.getuid()), ("gid", os.getgid())):
        table = Path(f"/proc/{pid}/{kind}_map")
        if not containers:
            table.write_text(f"0 {own} 1")
        elif os.getuid() == 0:
            table.write_text(f"0 0 {_ID_COUNT}")
        else:
            ranges = (0, own, 1, 1, own_subordinate_start(kind), _ID_COUNT)
            command = [f"new{kind}map", *map(str, (pid, *ranges))]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                raise SandboxError(result.stderr.strip())


def kill_members(network: int) -> None:
    """Kill the commands that joined our network namespace, given as an open descriptor."""
    ours = os.fstat(network)
    for link in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has ended, or is another user's.
            if os.path.samestat((link / "ns/net").stat(), ours):
                os.kill(int(link.name), signal.SIGKILL)
