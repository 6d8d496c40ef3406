"""What the sandbox raises. Every message is written for the user to read."""

from pathlib import Path


class SandboxError(Exception):
    """The sandbox could not do what was asked."""


class SandboxUnavailable(SandboxError):
    """This machine lacks something that the sandbox needs. Tests skip on it."""


def tail(log: Path, lines: int = 8) -> str:
    """The end of a log, to quote in an error."""
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
