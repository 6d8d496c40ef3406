"""One virtual environment for each version of Ray."""

import tomllib
from datetime import datetime, timedelta
from pathlib import Path

from trimtab.sandbox.errors import SandboxError, SandboxUnavailable
from trimtab.sandbox.install import conda
from trimtab.sandbox.install.cache import Cache, run_installer


class NoSuchRay(SandboxError):
    """The index has no such release."""


async def install(cache: Cache, version: str) -> Path:
    folder = cache.programs / f"ray-{version}"
    return await cache.provide(folder, f"Installing Ray {version}", lambda: _build(cache, version, folder))


def dependency_cutoff(lock: str) -> list[str]:
    """uv's flags for the dependencies of a release's own time, given a pylock.toml that holds it alone.

    Ray leaves most of them unbounded, and newer ones break it: Serve 2.55 with protobuf 7, for one.
    """
    wheels = tomllib.loads(lock)["packages"][0].get("wheels", [])
    uploads: list[datetime] = [wheel["upload-time"] for wheel in wheels if "upload-time" in wheel]
    # Some mirrors give no dates.
    return [f"--exclude-newer={(max(uploads) + timedelta(days=1)).isoformat()}"] if uploads else []


async def _build(cache: Cache, version: str, folder: Path) -> None:
    from uv import find_uv_bin

    async def uv(*arguments: str | Path) -> str:
        common = ["--quiet", f"--cache-dir={cache.downloads / 'uv'}", f"--directory={cache.root}"]
        return await run_installer(f"Ray {version}", [find_uv_bin(), *common, *arguments])

    python = await conda.PYTHON.install(cache)
    # Some of the bytecode that conda-forge ships with the standard library is stale.
    compile_all = ["-m", "compileall", "-q", "-x", "/(tests?|site-packages)/", str(python / "lib/python3.11")]
    await run_installer("Python's bytecode", [python / "bin/python", *compile_all])
    await uv("venv", f"--python={python / 'bin/python'}", folder)
    target = f"--python={folder / 'bin/python'}"
    wanted = folder / "requirements.in"
    wanted.write_text(f"ray[default,serve]=={version}\n")
    try:
        lock = await uv("pip", "compile", target, "--no-deps", "--format=pylock.toml", wanted)
    except SandboxUnavailable as error:
        if "no version of ray" in " ".join(str(error).split()):
            raise NoSuchRay(f"there is no Ray {version}") from None
        raise
    # Pods mount the folder read-only. Without bytecode, each of Ray's processes would compile it anew.
    await uv("pip", "install", target, "--compile-bytecode", *dependency_cutoff(lock), "-r", wanted, "pip")
