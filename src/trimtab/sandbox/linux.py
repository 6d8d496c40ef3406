"""The system calls that Python 3.11 lacks, and the mounts that are built from them."""

import ctypes
import os
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path

NEW_MOUNT = 0x0002_0000
NEW_UTS = 0x0400_0000
NEW_USER = 0x1000_0000
NEW_PID = 0x2000_0000
NEW_NET = 0x4000_0000

_MS_RDONLY = 0x1
_MS_REMOUNT = 0x20
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SHARED = 0x10_0000
_PR_SET_PDEATHSIG = 1

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def _call(function: str, *arguments: object, about: object = None) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}", about)


def unshare(namespaces: int) -> None:
    _call("unshare", namespaces)


def join(pid: int, *namespaces: str) -> None:
    """Move into another process's namespaces, named as in /proc/PID/ns."""
    descriptors = [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in namespaces]
    for descriptor in descriptors:
        _call("setns", descriptor, 0)
        os.close(descriptor)


def die_with_parent() -> None:
    _call("prctl", _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def tied_to_parent(argv: Sequence[str | Path]) -> list[str]:
    """Wrap a command so that the kernel kills it when its parent dies, however that happens."""
    return ["setpriv", "--pdeathsig=KILL", "--", *map(str, argv)]


def mount(target: str | Path, *, source: str | Path = "none", kind: str = "", flags: int = 0) -> None:
    arguments = (os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), None)
    _call("mount", *arguments, about=str(target))


def bind(source: str | Path, target: str | Path) -> None:
    mount(target, source=source, flags=_MS_BIND | _MS_REC)


def share_mounts() -> None:
    mount("/", flags=_MS_SHARED | _MS_REC)


def make_read_only(root: str) -> None:
    """Forbid writes to `root` and to everything that is mounted below it."""
    bind(root, root)
    mounted = {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}
    for path in mounted:
        if Path(path).is_relative_to(root):
            # A user namespace may not drop the flags that the host set.
            kept = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            mount(path, flags=_MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept)


def cover(folder: str | Path, keep: Iterable[Path] = ()) -> None:
    """Hide `folder` under an empty tmpfs, apart from those of `keep` that lie in it."""
    kept = {path: os.open(path, os.O_PATH) for path in keep if path.is_relative_to(folder)}
    mount(folder, source="tmpfs", kind="tmpfs")
    for path, descriptor in kept.items():
        path.mkdir(parents=True, exist_ok=True)
        bind(f"/proc/self/fd/{descriptor}", path)
        os.close(descriptor)
