"""Records a release: `python -m tests.release.record COMMIT`. It never overwrites a file."""

import json
import sys

from tests.release import test_commands, test_metrics, test_python_names
from tests.release.golden import DATA

RECORDERS = {
    "commands": test_commands.describe_commands,
    "config-file": test_commands.describe_config_file,
    "python-names": test_python_names.describe_names,
    "metrics": test_metrics.scrape,
}


def main(release):
    for name, record in RECORDERS.items():
        path = DATA / release / f"{name}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(record(), indent=1) + "\n")
            print(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
