"""Which version of Ray a cluster runs."""

import re

Version = tuple[int, int]

_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})(?!\d)")
_RAY_IMAGE = re.compile(r"(?:.*/)?(?:rayproject|anyscale)/ray(?:-\w+)?(?::([^@]*))?(?:@.*)?")


def parse(text: str) -> Version | None:
    match = _VERSION.match(text.strip())
    return (int(match[1]), int(match[2])) if match else None


def running(image: str, declared: str) -> Version | None:
    """The version in the tag of one of Ray's own images, or else `rayVersion`, which is often out of date."""
    official = _RAY_IMAGE.fullmatch(image)
    if official is None or (official[1] is None and "@" in image):
        return parse(declared)
    return parse(official[1] or "latest")
