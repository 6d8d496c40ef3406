"""What the programs in this folder record, in a folder that every pod and the host can see."""

import json
import os
import socket
import time
from pathlib import Path

FOLDER = Path("/shared")


def note(event, **details):
    """One write to a file that is open for appending, so that the lines of several pods never mix."""
    line = json.dumps({"event": event, "at": time.time(), "pod": socket.gethostname()} | details)
    descriptor = os.open(FOLDER / "journal.jsonl", os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, f"{line}\n".encode())
    finally:
        os.close(descriptor)
