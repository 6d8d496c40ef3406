"""Fill a conda prefix: `python -m trimtab.sandbox.install.conda_worker PREFIX DOWNLOADS SPEC...`.

It is a process of its own so that it can be killed at any moment, and so that rattler's threads and
memory stay out of the caller's.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, downloads: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:  # rattler's errors share no base class.
        sys.exit(str(error))
    os._exit(0)  # Its threads may still call into the interpreter while that shuts down.
