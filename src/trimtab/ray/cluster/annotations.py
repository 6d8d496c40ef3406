"""The annotations with which a user says how a cluster's workers may be disrupted."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from trimtab.model.duration import parse_duration
from trimtab.model.validation import Problem
from trimtab.ray.cluster.spec import Cluster

T = TypeVar("T")

MAX_DRAIN_SECONDS = 30 * 86400

_SHARE = re.compile(r"(\d{1,9})(%?)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Share:
    """A number of replicas, or a percentage of a group's."""

    amount: int
    percent: bool = False

    def of(self, replicas: int) -> int:
        """A percentage is rounded down, but only 0% comes to nothing."""
        return max(replicas * self.amount // 100, min(self.amount, 1)) if self.percent else self.amount


@dataclass(frozen=True, slots=True)
class Annotation(Generic[T]):
    key: str
    parse: Callable[[str], T]
    """Raises ValueError."""
    default: T

    def of(self, cluster: Cluster) -> T:
        text = cluster.subject.metadata.annotations.get(self.key)
        return self.default if text is None else self.parse(text)

    def problems(self, cluster: Cluster) -> Iterator[Problem]:
        try:
            self.of(cluster)
        except ValueError as error:
            yield Problem(self.field, str(error))

    @property
    def field(self) -> str:
        return f"metadata.annotations.{self.key}"


def _switch(on: str, off: str) -> Callable[[str], bool]:
    def parse(text: str) -> bool:
        if text not in (on, off):
            raise ValueError(f"{text!r} must be {on} or {off}")
        return text == on

    return parse


def _share(text: str) -> Share:
    match = _SHARE.fullmatch(text)
    if not match or (match[2] and int(match[1]) > 100):
        raise ValueError(f"{text!r} is not a number such as 2, or a percentage such as 25%")
    return Share(int(match[1]), bool(match[2]))


def _positive_share(text: str) -> Share:
    if not (share := _share(text)).amount:
        raise ValueError("must be more than 0, or no update could ever start")
    return share


def _drain_seconds(text: str) -> float:
    if (seconds := parse_duration(text)) > MAX_DRAIN_SECONDS:
        raise ValueError(f"must be at most {MAX_DRAIN_SECONDS // 3600}h")
    return seconds


ROLLING = Annotation("trimtab/update-strategy", _switch("Rolling", "None"), False)
MAX_UNAVAILABLE = Annotation("trimtab/update-max-unavailable", _positive_share, Share(10, percent=True))
DRAIN_TIMEOUT = Annotation("trimtab/drain-timeout", _drain_seconds, 300.0)
DISRUPTION_BUDGET: Annotation[Share | None] = Annotation("trimtab/disruption-budget", _share, None)
PROTECT_HEAD = Annotation("trimtab/protect-head", _switch("true", "false"), False)
