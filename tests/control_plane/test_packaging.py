"""The operator as users install it: away from the checkout, and without the extras."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.manifests import ray_cluster
from tests.support.operator import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_operator_runs_a_cluster(kube, start_operator, tmp_path, source):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(
            [find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True
        )
        (requirement,) = tmp_path.glob("*.whl")
    programs = tmp_path / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", requirement], check=True)

    crds = subprocess.check_output([programs / "trimtab", "crds"], cwd=tmp_path, text=True)
    kube.kubectl("apply", "-f", "-", input=crds)
    start_operator(program=[programs / "trimtab"], cwd=tmp_path)
    kube.create(ray_cluster())
    kube.wait_ready()
