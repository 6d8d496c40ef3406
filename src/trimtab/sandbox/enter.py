"""Become a command inside the sandbox's network: `python -m trimtab.sandbox.enter GATE_PID COMMAND...`."""

import os
import signal
import sys
from pathlib import Path

from trimtab.sandbox import linux


def main(gate: int, command: list[str]) -> None:
    directory = Path.cwd()
    try:
        linux.join(gate, "user", "net", "mnt")
    except OSError as error:
        sys.exit(f"cannot enter the sandbox: {error.strerror}")
    os.chdir(directory)  # Joining a mount namespace resets it.
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    # No proxy can be reached from inside.
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
