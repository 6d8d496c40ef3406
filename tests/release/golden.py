"""Reads what each release recorded, and compares today's behaviour with it."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"
RELEASES = sorted(folder.name for folder in DATA.glob("*"))

each_release = pytest.mark.parametrize("release", RELEASES)


def recorded(release, name):
    return json.loads((DATA / release / f"{name}.json").read_text())


def recordings(folder):
    """The release and the name of each file in that folder of any release."""
    return [(path.parent.parent.name, path.stem) for path in sorted(DATA.glob(f"*/{folder}/*.json"))]


def differences(then, now, path=""):
    """Yields each thing that was removed or changed. A new key is no difference, but a new list item is."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from differences(value, now[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif then != now:
        yield f"{path} was {then!r:.400} and is now {now!r:.400}"


def assert_kept(then, now):
    found = list(differences(then, json.loads(json.dumps(now))))
    if found:
        pytest.fail("\n".join(["This differs from the release:", *found[:40]]), pytrace=False)


def members(values):
    """A set in a form that may grow: `differences` allows new keys."""
    return dict.fromkeys(sorted(values), True)
