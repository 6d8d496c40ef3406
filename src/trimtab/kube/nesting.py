"""JSON that is nested too deeply to decode.

The API server stores a free-form field nested 10,000 deep, and a decoder gives up near 1,000. One such
object would make its whole page of a list unreadable.
"""

import re

MAX_DEPTH = 200
CUT = b'"nested too deeply"'

_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]', re.DOTALL)


def flatten(text: bytes) -> bytes:
    """Replaces whatever lies deeper than any real object does."""
    kept, depth, resume = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in b"[{":
            depth += 1
            if depth == MAX_DEPTH:
                kept += [text[resume : token.start()], CUT]
        elif token[0] in b"]}":
            if depth == MAX_DEPTH:
                resume = token.end()
            depth -= 1
    return b"".join([*kept, text[resume:]])
