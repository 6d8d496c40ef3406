"""The lines in the logs of Numaflow's containers that say why they fail."""

import re
from dataclasses import dataclass
from functools import partial

from trimtab.health.logs import COMMON, Clue, LogReader, Recogniser
from trimtab.model import some
from trimtab.planning import Reason

_VERSION = r"v?[0-9][\w.+-]{0,59}"
_USE_MATCHING_SDK = (
    "Use sidecar images built with an SDK for this Numaflow, or upgrade Numaflow. "
    "SDKs up to 0.8 (Rust: 0.1) go with Numaflow up to 1.3, and later ones with 1.4 and later."
)
_SERVE = "Check that each sidecar starts the server for its role, and read its log."
_sdk_mismatch = partial(Recogniser, advice=_USE_MATCHING_SDK, reason=Reason.SDK_MISMATCH)
_RECOGNISERS = (
    _sdk_mismatch(r"Handshake request not received|expected handshake"),
    _sdk_mismatch(rf"(?:SDK|numaflow) version {_VERSION} must be upgraded to at least {_VERSION}"),
    Recogniser(
        r"UDF_EXECUTION_ERROR\([a-z-]{1,30}\)", advice="Read the log of that sidecar: its code failed."
    ),
    Recogniser(
        r"(?:invalid|failed to receive) (?:ack )?handshake response",
        advice="Read the sidecars' logs: one has died, or its SDK does not match this Numaflow.",
    ),
    Recogniser(r"Failed to parse server-info", advice="Use an unmodified Numaflow SDK in the sidecars."),
    *COMMON,
    # These are ordinary while a sidecar starts, so they count only at the end of the log.
    Recogniser(r"(is not ready, waiting|Failed to connect to UDS socket).*\Z", r"\1", _SERVE, secondary=True),
)
_LANGUAGE = r'language: [\\"]*(\w{1,12})'
_SERVER_INFO = re.compile(
    rf'ServerInfo \{{[^{{}}]{{0,80}}{_LANGUAGE}[^{{}}]{{0,120}}?\bversion: [\\"]*({_VERSION})'
)
_FIELD_LIMIT = 400
"""A line is cut before it is searched, and Numaflow's errors put their cause at the end of long ones."""


@dataclass(frozen=True, slots=True)
class _Reader(LogReader):
    def __call__(self, log: str) -> Clue | None:
        clue = LogReader.__call__(self, "\n".join(map(_in_overlapping_pieces, log.rstrip().split("\n"))))
        if clue is None or clue.reason != Reason.SDK_MISMATCH:
            return clue
        found = sorted({f"{language.lower()} {version}" for language, version in _SERVER_INFO.findall(log)})
        versions = f" The log shows SDK {some(found, 6)}." if found else ""
        return clue._replace(remark=f"The sidecars' SDK and Numaflow do not match.{versions}")


def _in_overlapping_pieces(line: str) -> str:
    starts = range(0, min(len(line), 10 * _FIELD_LIMIT), _FIELD_LIMIT - 120)
    pieces = (line[start : start + _FIELD_LIMIT] for start in starts)
    return "\n".join(pieces) if len(line) > _FIELD_LIMIT else line


READER = _Reader(_RECOGNISERS)
