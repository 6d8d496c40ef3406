"""Text that came from outside, made safe to store in a status and to print on a terminal."""

import re
import unicodedata
from collections.abc import Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[@-_])")


def clean(text: str, limit: int = 1000) -> str:
    """One line of at most `limit` characters, with no escape sequence or control character."""
    text = " ".join(_ESCAPE_SEQUENCE.sub("", text[: limit * 8]).split())
    if not text.isprintable():
        text = "".join(char for char in text if not unicodedata.category(char).startswith("C"))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def some(names: Sequence[str], most: int = 3, separator: str = ", ") -> str:
    """Lists the first few names, as in `a, b, c and 7 more`."""
    shown = separator.join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
