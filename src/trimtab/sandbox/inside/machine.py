"""One real node's namespaces: `python -m trimtab.sandbox.inside.machine NAME FOLDER_TO_KEEP...`.

It prints a line once they are made, and then only holds them open for the node's programs to join.
"""

import os
import socket
import sys
from pathlib import Path

from trimtab.sandbox import linux

_CPUS = 16


def main(name: str, keep: list[Path]) -> None:
    linux.unshare(linux.NEW_NET | linux.NEW_MOUNT | linux.NEW_UTS)
    socket.sethostname(name)
    linux.share_mounts()
    # All of the node's state is in memory, so nothing is left on disk however the sandbox ends.
    for folder in ("/run", "/var/lib", "/var/log"):
        linux.cover(folder, keep)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    _fake_cpus()
    print("ready", flush=True)
    os.execvp("sleep", ["sleep", "infinity"])


def _fake_cpus() -> None:
    """Show the kubelet enough CPUs for ordinary manifests to be scheduled on a small machine."""
    linux.cover("/sys/devices/system")
    cpus = Path("/sys/devices/system/cpu")
    for cpu in range(_CPUS):
        topology = cpus / f"cpu{cpu}/topology"
        topology.mkdir(parents=True)
        (topology / "core_id").write_text(f"{cpu}\n")
        (topology / "physical_package_id").write_text("0\n")
    (cpus / "online").write_text(f"0-{_CPUS - 1}\n")


if __name__ == "__main__":
    main(sys.argv[1], [Path(folder) for folder in sys.argv[2:]])
