"""Waiting for a real cluster."""

import time


def eventually(probe, seconds=60, every=0.2):
    """Returns the probe's first true result. A failed assertion in it counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        failure = None
        try:
            if result := probe():
                return result
        except (AssertionError, KeyError, IndexError, StopIteration) as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still not so after {seconds} s: {failure!r}") from failure
        time.sleep(every)


def throughout(probe, seconds, every=0.5):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert probe()
        time.sleep(every)
