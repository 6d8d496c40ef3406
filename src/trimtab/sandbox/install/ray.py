"""One virtual environment for each version of Ray."""

import tomllib
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from trimtab.sandbox.errors import SandboxError, SandboxUnavailable
from trimtab.sandbox.install import conda
from trimtab.sandbox.install.cache import Cache, run_installer


class NoSuchRay(SandboxError):
    """The index has no such release."""


async def install(cache: Cache, version: str) -> Path:
    folder = cache.programs / f"ray-{version}"
    return await cache.provide(folder, f"Installing Ray {version}", lambda: _build(cache, version, folder))


async def install_train(cache: Cache, version: str) -> Path:
    """A folder for PYTHONPATH, with what Ray Train needs besides.

    It is kept out of Ray's environment, because each of Ray's processes imports pyarrow if it can.
    """
    folder = cache.programs / f"train-{version}"
    return await cache.provide(
        folder, f"Installing Ray Train {version}", lambda: _build_train(cache, version, folder)
    )


def dependency_cutoff(lock: str) -> list[str]:
    """uv's flags for the dependencies of a release's own time, given a pylock.toml that holds it alone.

    Ray leaves most of them unbounded, and newer ones break it: Serve 2.55 with protobuf 7, for one.
    """
    wheels = tomllib.loads(lock)["packages"][0].get("wheels", [])
    uploads: list[datetime] = [wheel["upload-time"] for wheel in wheels if "upload-time" in wheel]
    # Some mirrors give no dates.
    return [f"--exclude-newer={(max(uploads) + timedelta(days=1)).isoformat()}"] if uploads else []


async def _build(cache: Cache, version: str, folder: Path) -> None:
    uv = partial(_uv, cache, version)
    python = await conda.PYTHON.install(cache)
    # Some of the bytecode that conda-forge ships with the standard library is stale.
    compile_all = ["-m", "compileall", "-q", "-x", "/(tests?|site-packages)/", str(python / "lib/python3.11")]
    await run_installer("Python's bytecode", [python / "bin/python", *compile_all])
    await uv("venv", f"--python={python / 'bin/python'}", folder)
    target = f"--python={folder / 'bin/python'}"
    wanted = folder / "requirements.in"
    wanted.write_text(f"ray[default,serve]=={version}\n")
    cutoff = await _cutoff(cache, version, target, wanted)
    # Pods mount the folder read-only. Without bytecode, each of Ray's processes would compile it anew.
    await uv("pip", "install", target, "--compile-bytecode", *cutoff, "-r", wanted, "pip")


async def _build_train(cache: Cache, version: str, folder: Path) -> None:
    uv = partial(_uv, cache, version)
    python = f"--python={await install(cache, version) / 'bin/python'}"
    present = (await uv("pip", "freeze", python)).split()
    folder.mkdir()
    folder.chmod(0o755)  # Containers run as other users.
    wanted = folder / "requirements.in"
    wanted.write_text(f"ray[train]=={version}\n")
    cutoff = await _cutoff(cache, version, python, wanted)
    pins = folder / "constraints.txt"
    pins.write_text("\n".join(present))
    needed = await uv("pip", "compile", python, *cutoff, "--no-header", "--no-annotate", "-c", pins, wanted)
    missing = sorted(set(needed.split()) - set(present))
    await uv("pip", "install", python, f"--target={folder}", "--compile-bytecode", "--no-deps", *missing)


async def _cutoff(cache: Cache, version: str, python: str, wanted: Path) -> list[str]:
    try:
        lock = await _uv(
            cache, version, "pip", "compile", python, "--no-deps", "--format=pylock.toml", wanted
        )
    except SandboxUnavailable as error:
        if "no version of ray" in " ".join(str(error).split()):
            raise NoSuchRay(f"there is no Ray {version}") from None
        raise
    return dependency_cutoff(lock)


async def _uv(cache: Cache, version: str, *arguments: str | Path) -> str:
    from uv import find_uv_bin

    common = ["--quiet", f"--cache-dir={cache.downloads / 'uv'}", f"--directory={cache.root}"]
    return await run_installer(f"Ray {version}", [find_uv_bin(), *common, *arguments])
