"""Records a release: `python -m tests.release.record COMMIT`. It never overwrites a file."""

import json
import sys
from functools import partial

from tests.release import (
    test_commands,
    test_explain,
    test_metrics,
    test_python_names,
    test_upgrade,
    test_writes,
)
from tests.release.golden import DATA


def recorders(release):
    """Yields each file's name, what makes its content, and how many levels of it get lines of their own."""
    yield "commands", test_commands.describe_commands, 3
    yield "config-file", test_commands.describe_config_file, 1
    yield "python-names", test_python_names.describe_names, 3
    yield "metrics", test_metrics.scrape, 2
    for name, scenario in test_upgrade.SCENARIOS.items():
        if scenario.finish:
            yield f"upgrades/{name}", partial(test_upgrade.record, name), 3
    for name in test_writes.SCENARIOS:
        yield f"writes/{name}", partial(test_writes.record, name), 2
    for name in test_explain.TARGETS:
        yield f"explain/{name}", partial(test_explain.explain, release, name), 2


def render(value, levels, indent=""):
    if not (levels and value and isinstance(value, dict | list)):
        return json.dumps(value)
    inner = partial(render, levels=levels - 1, indent=indent + " ")
    if isinstance(value, list):
        brackets, lines = "[]", map(inner, value)
    else:
        brackets, lines = "{}", (f"{json.dumps(key)}: {inner(each)}" for key, each in value.items())
    return f"{brackets[0]}\n {indent}" + f",\n {indent}".join(lines) + f"\n{indent}{brackets[1]}"


def main(release):
    for name, record, levels in recorders(release):
        path = DATA / release / f"{name}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(record(), levels) + "\n")
            print(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
