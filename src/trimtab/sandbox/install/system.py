"""The programs that only the distribution has."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

from trimtab.sandbox import linux, namespaces
from trimtab.sandbox.errors import SandboxUnavailable
from trimtab.sandbox.install.cache import Cache

# Debian's and Ubuntu's package for each program.
_FOR_NAMESPACES = {"ip": "iproute2"}
_FOR_CONTAINERS = {"containerd": "containerd", "nft": "nftables", "busybox": "busybox-static", "wget": "wget"}
_FOR_ORDINARY_USERS = {"newuidmap": "uidmap"}
_APT_INSTALL = ("apt-get", "install", "-y", "--no-install-recommends")


def find(program: str) -> Path | None:
    found = shutil.which(program, path=linux.SYSTEM_PATH)
    # A pod's pause container is BusyBox alone, with no libraries.
    if found and program == "busybox" and b"/ld-linux" in Path(found).read_bytes()[:4096]:
        return None
    return Path(found) if found else None


def advice(packages: list[str], *, user_without_ids: str | None) -> str:
    """The one command that gives an ordinary user what is missing."""
    steps = ["sudo apt-get update", " ".join(("sudo", *_APT_INSTALL, *packages))] if packages else []
    if user_without_ids:
        ids = "1000000000-1000065535"
        steps.append(f"sudo usermod --add-subuids {ids} --add-subgids {ids} {user_without_ids}")
    return " && ".join(steps)


async def install(cache: Cache, *, sealed: bool, real: bool) -> None:
    ordinary = os.getuid() != 0
    needed = (_FOR_NAMESPACES if sealed else {}) | (_FOR_CONTAINERS if real else {})
    needed |= _FOR_ORDINARY_USERS if real and ordinary else {}
    missing = [package for program, package in needed.items() if not find(program)]
    if missing and not find("apt-get"):
        raise SandboxUnavailable(f"install your distribution's packages for: {', '.join(missing)}")
    if ordinary:
        lacks_ids = real and not all(map(namespaces.own_subordinate_start, ("uid", "gid")))
        if command := advice(missing, user_without_ids=namespaces.user_name() if lacks_ids else None):
            raise SandboxUnavailable(f"the sandbox needs root's help once. Run:\n  {command}")
    elif missing:
        async with cache.locked("apt"):
            with cache.progress(f"Installing {', '.join(missing)}"):
                await asyncio.to_thread(_apt_install, missing)


def _apt_install(packages: list[str]) -> None:
    """Runs to its end even after Ctrl-C, because an interrupted dpkg leaves the host needing repair."""
    for command in (["apt-get", "update"], [*_APT_INSTALL, "-o", "DPkg::Lock::Timeout=120", *packages]):
        result = subprocess.run(
            command,
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive", "PATH": linux.SYSTEM_PATH},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            check=False,
        )
    # One unreachable source fails the update, and need not matter, so only the install is judged.
    if result.returncode != 0:
        raise SandboxUnavailable(f"cannot install {', '.join(packages)}: {result.stderr.strip()[-800:]}")
