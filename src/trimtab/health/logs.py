"""Finds the line that names the error in a container's log.

Whoever may read an object's status need not be allowed to read its pods' logs, and logs hold secrets.
So no line is ever copied: a recogniser rebuilds it from fixed words and a few narrow captures. That
also drops the timestamps and process ids that would make each crash look like a new cause.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from trimtab.model import clean

LINES_READ = 200
LINE_LIMIT = 500
QUOTE_LIMIT = 200


class Clue(NamedTuple):
    """What was recognised in a log. The first four fields are as in `Recogniser`."""

    quote: str
    advice: str = ""
    reason: str = ""
    secondary: bool = False
    remark: str = ""
    """Whole sentences to follow the quote, about what else the log shows."""


@dataclass(frozen=True, slots=True)
class Recogniser:
    """One known error, and how to report it."""

    pattern: str
    """Searched for in the cleaned log, with `^` and `$` matching at each line."""
    quote: str = r"\g<0>"
    """A template over the match. Only what the pattern pins down may appear in it."""
    advice: str = ""
    reason: str = ""
    """Set if the line proves a fault by itself, even in a container that is still running."""
    secondary: bool = False
    """The line tends to follow from some other fault, so it never displaces an earlier cause."""


@dataclass(frozen=True, slots=True)
class LogReader:
    """A parser for `ReadLog`: the last match of the first recogniser that matches at all."""

    recognisers: tuple[Recogniser, ...]

    def __call__(self, log: str) -> Clue | None:
        text = "\n".join(tail(log, LINES_READ))
        for each in self.recognisers:
            if matches := list(re.finditer(each.pattern, text, re.MULTILINE)):
                quote = clean(matches[-1].expand(each.quote), QUOTE_LIMIT)
                return Clue(quote, each.advice, each.reason, each.secondary)
        return None


def tail(log: str, count: int) -> list[str]:
    """The last lines, bounded and safe to print. They keep their indentation, which tracebacks need."""
    lines = log.rstrip().rsplit("\n", count)[-count:] if log.strip() else []
    return [" " * min(len(line) - len(line.lstrip(" \t")), 16) + clean(line, LINE_LIMIT) for line in lines]


_COMMAND = r"([\w./+-]{1,100})"
_SHELL = r"^(?:[\w./-]*sh|--): (?:line \d+: |\d+: )?(?:exec: )?"
_FIX_COMMAND = "Correct the container's command, or use an image that has it."

COMMON = (
    Recogniser(
        rf'exec: "{_COMMAND}": (?:executable file not found|stat \S+ no such file)',
        r"\1: executable file not found",
        _FIX_COMMAND,
    ),
    Recogniser(
        rf'exec: "{_COMMAND}": permission denied', r"\1: permission denied", "Make the file executable."
    ),
    Recogniser(
        r"\bexec format error$",
        advice="Use an image built for the node's processor, and start scripts with a #! line.",
    ),
    Recogniser(
        r"^(?:ModuleNotFoundError|ImportError): No module named '[\w.]{1,100}'(?=(?:.*\n){0,5}.*\Z)",
        advice="Install the module in the image.",
    ),
    # Only the type: an exception's message may hold anything.
    Recogniser(
        r"^Traceback \(most recent call last\):\n(?: .*\n)+([A-Za-z_][\w.]{0,99})(?::|$)"
        r"(?=(?:.*\n){0,20}.*\Z)",
        r"\1",
    ),
    # A shell carries on after these, so they count only as the last thing that it said.
    Recogniser(rf"{_SHELL}{_COMMAND}: (?:command )?not found\Z", r"\1: command not found", _FIX_COMMAND),
    Recogniser(
        rf"{_SHELL}{_COMMAND}: (No such file or directory|Permission denied)\Z", r"\1: \2", _FIX_COMMAND
    ),
)
"""What any image may print. A kind puts its own recognisers in front of these."""
