"""The generated reference pages match the code, and leave nothing out."""

import ast
import os
import re
import subprocess
import sys

import pytest

from tests.support.operator import ROOT
from tools import reference
from trimtab.planning.reasons import Reason

PAGES = {path.name: text for path, text in reference.pages().items()}


def first_cells(page):
    return re.findall(r"^\| `([^`]+)`", PAGES[page], re.MULTILINE)


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_up_to_date(name):
    assert (reference.FOLDER / name).read_text(encoding="utf-8") == PAGES[name], "Run `make docs`."


def test_the_pages_do_not_depend_on_the_terminal_or_the_environment():
    odd = {
        "COLUMNS": "30",
        "FORCE_COLOR": "1",
        "HOME": "/nowhere",
        "TZ": "Asia/Tokyo",
        "TRIMTAB_SANDBOX": "/nowhere",
        "ENABLE_LOGIN_SHELL": "true",
    }
    program = "from tools import reference; print(ascii(list(reference.pages().values())))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=os.environ | odd)
    assert ast.literal_eval(printed.decode()) == list(PAGES.values())


def test_every_reason_is_listed_once():
    assert sorted(first_cells("reasons.md")) == sorted(Reason)


@pytest.mark.parametrize("name", PAGES)
def test_every_row_has_a_meaning(name):
    assert re.findall(r"^\|.*\|  \|$", PAGES[name], re.MULTILINE) == []


def test_every_key_in_the_source_is_a_declared_annotation_or_a_documented_label():
    used = {
        key
        for path in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for key in re.findall(r"(?<![\w./-])trimtab/[a-z][a-z-]*(?![\w/-]|\.\w)", node.value)
    }
    assert "trimtab/paused" in used
    assert used - set(first_cells("annotations.md")) == set()
