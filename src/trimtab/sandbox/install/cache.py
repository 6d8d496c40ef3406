"""The cache of downloaded programs, which several processes can fill safely."""

import asyncio
import contextlib
import fcntl
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from trimtab.sandbox import linux
from trimtab.sandbox.errors import SandboxUnavailable

Progress = Callable[[str], contextlib.AbstractContextManager[object]]
"""Called with the description of a slow step; the step runs inside the context that it returns."""


def silent(_description: str) -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext()


def default_root() -> Path:
    if chosen := os.environ.get("TRIMTAB_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trimtab").resolve()


@dataclass(frozen=True)
class Cache:
    root: Path
    progress: Progress = silent

    @property
    def programs(self) -> Path:
        """Every container sees this folder, read-only and at the same path."""
        return self.root / "programs"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    async def provide(self, folder: Path, description: str, build: Callable[[], Awaitable[object]]) -> Path:
        """Have `build` fill `folder`, unless that is done.

        Environments hold their own path, so they cannot be built aside and renamed. A marker that is
        written last stands in for that: a folder without it is rebuilt, from the downloads kept so far.
        """
        marker = folder / ".complete"
        if not marker.exists():
            async with self.locked(folder.name):
                if not marker.exists():
                    with self.progress(description):
                        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
                        await build()
                        marker.touch()
        return folder

    @contextlib.asynccontextmanager
    async def locked(self, name: str) -> AsyncIterator[None]:
        """Exclude other tasks and processes. It polls so that it can be cancelled."""
        locks = self.root / "locks"
        locks.mkdir(parents=True, exist_ok=True)
        with (locks / name).open("a") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    await asyncio.sleep(0.1)
            yield


async def run_installer(what: str, argv: Sequence[str | Path]) -> str:
    """Run an installer that dies with this task or process, and return its output."""
    # Containers run as other users, who must be able to read what it writes.
    process = await asyncio.create_subprocess_exec(
        *linux.tied_to_parent(argv), stdin=DEVNULL, stdout=PIPE, stderr=PIPE, umask=0o022
    )
    try:
        output, errors = await process.communicate()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    if process.returncode != 0:
        raise SandboxUnavailable(f"cannot install {what}: {errors.decode(errors='replace').strip()[-800:]}")
    return output.decode()
