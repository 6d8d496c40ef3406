"""Text that came from outside, made safe to store in a status and to print on a terminal."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[@-_])")


def clean(text: str, limit: int = 1000) -> str:
    """One line of at most `limit` characters, with no escape sequence or control character."""
    text = " ".join(_ESCAPE_SEQUENCE.sub("", text[: limit * 8]).split())
    if not text.isprintable():
        text = "".join(char for char in text if not unicodedata.category(char).startswith("C"))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def nearest(word: str, known: Iterable[str]) -> str:
    """The known word that a misspelt one was probably meant to be, or "" if none is close."""
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1, cutoff=0.75)
    return by_lower_case[close[0]] if close else ""


def pods_named(names: Sequence[str], one: str = "", several: str = "") -> str:
    """As in `pod a is` or `pods a, b are`, where `one` and `several` are the verb's two forms."""
    return (f"pod {some(names)} {one}" if len(names) == 1 else f"pods {some(names)} {several}").rstrip()


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def some(names: Sequence[str], most: int = 3, separator: str = ", ") -> str:
    """Lists the first few names, as in `a, b, c and 7 more`."""
    shown = separator.join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
