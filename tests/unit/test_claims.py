"""`make test-claims` covers the README's table of what Trimtab heals, and cannot pass by skipping."""

import re
import subprocess
import sys

from tests.support.claims import LISTED
from tests.support.operator import ROOT

EVASIONS = """
import pytest

@pytest.fixture
def sandbox():
    pytest.skip("NO SANDBOX")

@pytest.mark.claim
def test_without_a_sandbox(sandbox): ...

@pytest.mark.claim
@pytest.mark.xfail(reason="known")
def test_expected_to_fail():
    assert False

def test_no_claim(sandbox): ...
"""


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_each_row_of_the_readme_has_a_claim_test_on_a_real_cluster():
    section = (ROOT / "README.md").read_text().split("## What it heals\n")[1].split("\n## ")[0]
    _heading, *rows = re.findall(r"^\| (.+?) \|", section, re.MULTILINE)
    listing = run_pytest("--collect-only", "-m", "claim", "tests/control_plane", "tests/real")
    assert listing.returncode == 0, listing.stdout
    assert re.findall(f"^{LISTED}(.+)", listing.stdout, re.MULTILINE) == sorted(rows)


def test_a_claim_test_that_does_not_run_and_pass_is_a_failure(tmp_path):
    (tmp_path / "test_evasions.py").write_text(EVASIONS)
    done = run_pytest("-p", "tests.support.claims", "-o", "markers=claim\nslow", tmp_path)
    assert done.returncode == 1
    assert "1 failed, 1 skipped, 1 error" in done.stdout
    assert "A claim test must run and pass. Skipped: NO SANDBOX" in done.stdout
