"""The operator as a sandbox's image: the package, installed into a folder, for the Dockerfile's user."""

import asyncio
import subprocess
import sys

from tests.support.operator import ROOT
from trimtab.sandbox.install import conda
from trimtab.sandbox.install.cache import Cache, default_root


def operator_image(folder):
    python = asyncio.run(conda.PYTHON.install(Cache(default_root()))) / "bin/python"
    install = [
        "pip",
        "install",
        "--quiet",
        "--compile-bytecode",
        f"--python={python}",
        f"--target={folder}/lib",
    ]
    subprocess.run([sys.executable, "-m", "uv", *install, "-c", ROOT / "constraints.txt", ROOT], check=True)
    (folder / "trimtab").write_text(f'#!/bin/sh\nPYTHONPATH={folder}/lib exec {python} -m trimtab "$@"\n')
    (folder / "trimtab").chmod(0o755)
    (folder / "user").write_text("65532")
    folder.chmod(0o755)
    return folder
