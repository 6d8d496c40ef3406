"""The programs that come from conda-forge."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path

from trimtab.sandbox.install.cache import Cache, run_installer

_KUBERNETES = "1.34.*"


@dataclass(frozen=True)
class Bundle:
    """Packages that share a prefix."""

    name: str
    title: str
    specs: tuple[str, ...]

    def prefix(self, cache: Cache) -> Path:
        # Changed specs get a new folder, and never disturb a sandbox that runs from the old one.
        return cache.programs / f"{self.name}-{hashlib.sha256(repr(self.specs).encode()).hexdigest()[:8]}"

    async def install(self, cache: Cache) -> Path:
        prefix = self.prefix(cache)
        worker = [sys.executable, "-P", "-m", "trimtab.sandbox.install.conda_worker"]
        command: list[str | Path] = [*worker, prefix, cache.downloads / "conda", *self.specs]
        description = f"Installing {self.title}"
        return await cache.provide(prefix, description, lambda: run_installer(self.title, command))


CONTROL_PLANE = Bundle(
    "control-plane",
    "Kubernetes and etcd",
    (f"kubernetes-server {_KUBERNETES}", f"kubernetes-client {_KUBERNETES}", "etcd >=3.4.16"),
)
NODE = Bundle(
    "node",
    "the kubelet, runc, CNI and CoreDNS",
    (f"kubernetes-node {_KUBERNETES}", "runc", "cni-plugins >=1", "coredns"),
)
# Ray gets a Python of its own, because the host's may be too new for an older Ray.
PYTHON = Bundle("python", "Python for Ray", ("python 3.11.*",))
REDIS = Bundle("redis", "Redis", ("redis-server",))
