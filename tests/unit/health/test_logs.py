"""Which lines of a log reach status, and which never do."""

import time

import pytest

from tests.unit.health.pods import TRACEBACK
from trimtab.health.logs import COMMON, Clue, LogReader, Recogniser
from trimtab.health.runs import quoting
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.ray.log_errors import READER

USAGE = "Usage: ray start [OPTIONS]\nTry 'ray start --help' for help.\n\n"
STAMP = "2026-01-02 08:16:40,118\t"

RECOGNISED = {
    USAGE
    + "Error: No such option '--num-cpu'. (Did you mean one of: '--num-cpus')\n": "No such option: --num-cpu",
    USAGE + "Error: No such option: --num-cpu Did you mean --num-cpus?\n": "No such option: --num-cpu",
    USAGE + "Error: Invalid value for '--num-cpus': 'hunter2' is not valid.": "Invalid value for --num-cpus",
    USAGE + "Error: Got unexpected extra argument (hunter2)\n": "Got unexpected extra argument",
    USAGE + "Error: Option '--port' requires an argument.\n": "Option --port requires an argument",
    STAMP + "ERR utils.py:1299 -- `--resources={hunter2` is not a valid JSON string, detail error:x\n"
    "Error: Valid values look like this: `{}`": "--resources is not a valid JSON string",
    STAMP + "PANIC scripts.py:1199 -- `--address` is a required flag unless": "--address is a required flag",
    STAMP + "PANIC scripts.py:1081 -- \x1b[31mToken authentication is enabled but no authentication token "
    "was found. Run\x1b[39m": "Token authentication is enabled but no authentication token was found",
    TRACEBACK + "RuntimeError: Version mismatch: The cluster was started with:\n    Ray: 2.61.0\n"
    "    Python: 3.11.7\nThis process on node 10.0.0.7 was started with:\n"
    "    Ray: 2.55.0\n    Python: 3.11.7\n": (
        "Version mismatch: the cluster has Ray 2.61.0 and Python 3.11.7, "
        "this process Ray 2.55.0 and Python 3.11.7"
    ),
    TRACEBACK + "ValueError: Ray component worker_ports is trying to use a port number 10005 that is used by "
    "other components.\nPort information: {}": (
        "Ray component worker_ports is trying to use a port number 10005 that is used by other components"
    ),
    "/bin/bash: line 1: ray: command not found\n": "ray: command not found",
    "--: line 1: ray: command not found\n": "ray: command not found",
    "sh: 1: rya: not found\n": "rya: command not found",
    "/bin/bash: line 1: /app/run.sh: Permission denied\n": "/app/run.sh: Permission denied",
    "exec /bin/bash: exec format error\n": "exec format error",
    TRACEBACK
    + "ModuleNotFoundError: No module named 'torch'\n": "ModuleNotFoundError: No module named 'torch'",
    TRACEBACK + "redis.AuthenticationError: bad password hunter2\n": "redis.AuthenticationError",
    TRACEBACK + "KeyError: 1\n\nDuring handling:\n\n" + TRACEBACK + "Boom\n": "Boom",
    "Failed to connect to GCS at address x\n" + TRACEBACK + "OSError: hunter2\n": "OSError",
    TRACEBACK + "ConnectionError: Failed to connect to GCS at hunter2:6379\n": "Failed to connect to GCS",
}

UNRECOGNISED = [
    "",
    "password=hunter2\n",
    "Error: cannot log in with hunter2\n",
    "ValueError: hunter2\n",
    "/bin/bash: line 1: ulimit: open files: cannot modify limit: Operation not permitted\n",
    "/bin/bash: line 1: nvidia-smi: command not found\nRay runtime started.\n",
    TRACEBACK + "OSError: survived\n" + "serving\n" * 50,
]


@pytest.mark.parametrize(("log", "quote"), RECOGNISED.items(), ids=list(RECOGNISED.values()))
def test_a_recognised_error_is_rebuilt_without_its_values(log: str, quote: str) -> None:
    clue = READER("starting with token hunter2\n" + log)
    assert clue and clue.quote == quote


@pytest.mark.parametrize("log", UNRECOGNISED)
def test_nothing_else_is_quoted(log: str) -> None:
    assert READER(log) is None


def test_another_kind_adds_its_own_errors() -> None:
    reader = LogReader((Recogniser(r"Handshake request not received", advice="Upgrade."), *COMMON))
    clue = reader('{"level":"ERROR","e":"Handshake request not received, key=hunter2"}\nGracefully Exiting')
    assert clue and (clue.quote, clue.advice) == ("Handshake request not received", "Upgrade.")


def test_a_careless_recogniser_is_still_bounded_and_clean() -> None:
    clue = LogReader((Recogniser(r"^oops.*"),))("oops \x1b]0;title\x07\x00\u202e" + "x" * 5000)
    assert clue and clue.quote.isprintable() and len(clue.quote) == 200


@pytest.mark.parametrize("line", ["a" * 1200, " " * 1200 + "x", "-- `--a=" * 150, "sh: " * 300, TRACEBACK])
def test_no_log_holds_up_the_event_loop(line: str) -> None:
    began = time.process_time()
    READER((line + "\n") * 200)
    assert time.process_time() - began < 0.25


def test_a_recognised_error_replaces_what_kubernetes_said_of_the_probe():
    probe = Cause(Reason.PROBE_FAILING, "It fails its probe.", detail="its readiness probe: no answer")
    cause = quoting(probe, Clue("No handshake", reason=Reason.SDK_MISMATCH))
    assert (cause.reason, cause.quote, cause.detail) == (Reason.SDK_MISMATCH, "No handshake", "")
