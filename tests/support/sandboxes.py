"""Starts a sandbox with Trimtab's CRDs and account installed, or skips with the reason."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.operator import install
from trimtab.sandbox import Options, Sandbox, SandboxUnavailable


def supplied(name):
    """The folder of another project's programs that TRIMTAB_<name> names."""
    if not (folder := os.environ.get(f"TRIMTAB_{name}")):
        pytest.skip(f"NO {name}: set TRIMTAB_{name}")
    return Path(folder)


@contextmanager
def running_sandbox(directory, crds=True, **options):
    try:
        box = Sandbox.start(directory, Options(audit=True, **options))
    except SandboxUnavailable as error:
        pytest.skip(f"NO SANDBOX: {error}")
    with box:
        if box.simulated and not options.get("simulated_nodes"):
            pytest.skip(f"NO REAL KUBELETS: {box.fallback_reason}")
        install(box, crds)
        yield box
