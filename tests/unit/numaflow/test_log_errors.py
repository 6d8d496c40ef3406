import json

import pytest

from trimtab.numaflow.log_errors import READER


@pytest.mark.parametrize(
    ("line", "quote", "reason"),
    [
        ("ValueError: expected handshake message", "expected handshake", "SdkMismatch"),
        (
            "Python SDK version 0.8.0 must be upgraded to at least 0.9.0, in",
            "SDK version 0.8.0 must be upgraded to at least 0.9.0",
            "SdkMismatch",
        ),
        (
            "numaflow version 1.3.3 must be upgraded to at least 1.4.0, in",
            "numaflow version 1.3.3 must be upgraded to at least 1.4.0",
            "SdkMismatch",
        ),
        ("Sink: failed to receive handshake response", "failed to receive handshake response", ""),
        ("UDF_EXECUTION_ERROR(udsink): KeyError('secret')", "UDF_EXECUTION_ERROR(udsink)", ""),
        ("Failed to parse server-info file: x, contents: secret", "Failed to parse server-info", ""),
        ('Server info file "/var/run/x" is not ready, waiting...', "is not ready, waiting", ""),
    ],
)
@pytest.mark.parametrize("padding", [0, 390, 1500])
def test_a_cause_is_found_however_far_into_its_line(line, quote, reason, padding):
    clue = READER(json.dumps({"level": "ERROR", "spans": "x" * padding, "error": line}) + "\n")
    assert (clue.quote, clue.reason) == (quote, reason)


def test_waiting_that_came_to_an_end_is_no_cause():
    assert READER("Server info file x is not ready, waiting...\nStarted\nGracefully Exiting\n") is None
