"""What the manual names exists: pages, headings, source paths, commands, flags and Python names."""

import re
from importlib import import_module

import pytest
from typer.main import get_command

from tests.support.operator import ROOT
from trimtab import client, sandbox
from trimtab.cli.main import app

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
PYTHON_PAGE = ROOT / "docs/reference/python.md"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", read(page), flags=re.MULTILINE | re.DOTALL)


def exists(path):
    """A package that was removed leaves its bytecode behind, so a folder must hold something else."""
    return path.is_file() or (path.is_dir() and any(each.name != "__pycache__" for each in path.iterdir()))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_every_link_resolves(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(ROOT / "README.md")} == set()


@each_page
def test_every_path_exists(page):
    """A path is relative to the repository, or to the package."""
    named = re.findall(r"`((?:[\w.-]+/)+(?:[\w-]+\.(?:py|yaml|md))?)`", prose(page))
    named += re.findall(r"(?<![\w/])(?:examples|tests)/[\w/]+\.\w+", read(page))
    made_elsewhere = {"logs/", "crds/", "config/"}  # By the sandbox, or by whoever supplies an operator.
    bases = (ROOT, ROOT / "src/trimtab")
    assert {each for each in named if not any(exists(base / each) for base in bases)} <= made_elsewhere


def test_every_page_that_the_code_names_exists():
    files = [
        path
        for folder in ("src", "deploy", "examples", "benchmarks", "tests")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".yaml", ".txt")
    ]
    named = {each for path in files for each in re.findall(r"\bdocs/[\w/-]+\.md", read(path))}
    assert named
    assert [each for each in named if not (ROOT / each).exists()] == []


@each_page
def test_every_command_has_the_flags_that_it_is_shown_with(page):
    unknown = []
    for line in re.findall(r"(?:^\$ |\| |`|\$\()trimtab ([^`|)\n]+)", read(page), re.MULTILINE):
        command, words = get_command(app), line.split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        given = [word.partition("=")[0] for word in words if re.match(r"--?\w", word)]
        unknown += [(line, flag) for flag in given if flag not in flags]
    assert unknown == []


@each_page
def test_every_make_target_exists(page):
    targets = re.findall(r"^([\w-]+):", read(ROOT / "Makefile"), re.MULTILINE)
    assert set(re.findall(r"(?:^\$ |`)make ([\w-]+)", read(page), re.MULTILINE)) <= set(targets)


def test_the_public_python_names_are_given_with_todays_paths():
    imports = re.findall(r"^from (trimtab\S+) import (.+)", read(PYTHON_PAGE), re.MULTILINE)
    assert imports
    for path, names in imports:
        # An old path would import too, but through a table, not from the module's own namespace.
        assert set(names.split(", ")) <= set(vars(import_module(path))), path


@pytest.mark.parametrize("package", [client, sandbox], ids=lambda each: each.__name__)
def test_every_exported_name_is_documented(package):
    assert [name for name in package.__all__ if not re.search(rf"`{name}\b", read(PYTHON_PAGE))] == []
