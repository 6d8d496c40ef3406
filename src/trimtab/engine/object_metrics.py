"""Metrics about the objects themselves: which are not ready, and how long they take to heal."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import structlog
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from trimtab.kube.store import Store
from trimtab.model.core import Custom
from trimtab.model.meta import Json, Key
from trimtab.planning import conditions
from trimtab.planning.kind import Gauge, Kind
from trimtab.planning.status import READY

_ON_THE_WAY = ("PodsStarting", "Progressing")

log = structlog.get_logger()


class Outages:
    """An outage begins when an object that was Ready stops being so without an edit of its spec."""

    def __init__(self, clock: Callable[[], float], on_healed: Callable[[str, float], None]) -> None:
        """`on_healed` is told the cause, and the seconds that it lasted."""
        self._clock, self._on_healed = clock, on_healed
        self._open: dict[str, tuple[float, str]] = {}

    def notice(self, old: Custom | None, new: Custom | None) -> None:
        if (
            old is None
            or new is None
            or (old.uid, old.metadata.generation) != (new.uid, new.metadata.generation)
        ):
            self._open.pop(old.uid if old else "", None)
            return
        now = _ready(new)
        if now.get("status") == "True":
            if outage := self._open.pop(new.uid, None):
                self._on_healed(outage[1], self._clock() - outage[0])
        elif new.uid in self._open:
            since, cause = self._open[new.uid]
            self._open[new.uid] = since, now.get("reason", cause) if cause in _ON_THE_WAY else cause
        elif _was_ready(old, now.get("observedGeneration")):
            self._open[new.uid] = self._clock(), now.get("reason", "")


class ObjectCollector(Collector):
    """Read from the cache at each scrape. Only an object's manager reports it, so sums are right."""

    def __init__(self) -> None:
        self.kinds: list[tuple[Kind, Store[Custom], Callable[[Key], bool]]] = []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        samples: dict[tuple[str, str], list[tuple[dict[str, str], float]]] = defaultdict(list)
        for kind, subjects, manages in self.kinds:
            for subject in (each for key, each in subjects.objects.items() if manages(key)):
                identity = {"name": subject.name, "namespace": subject.metadata.namespace}
                try:
                    for gauge in _gauges(kind, subject):
                        samples[gauge.name, gauge.help].append((identity | gauge.labels, gauge.value))
                except Exception as error:  # One object's status must not cost the whole scrape.
                    log.warning("cannot report on an object", object=str(subject.key), error=repr(error))
        for (name, help), found in samples.items():
            family = GaugeMetricFamily(name, help)
            for labels, value in found:
                family.add_sample(name, labels, value)
            yield family


def _gauges(kind: Kind, subject: Custom) -> Iterator[Gauge]:
    for type in (READY, "UpToDate"):
        condition = conditions.find(subject.stored_status(), type) or {}
        if condition.get("status") == "False":
            labels = {"kind": kind.resource.kind, "condition": type, "reason": condition.get("reason", "")}
            yield Gauge("trimtab_unmet_condition", "1 while an object's condition is False.", labels)
    for gauge in kind.gauges(subject):
        yield Gauge(gauge.name, gauge.help, {"uid": subject.uid} | gauge.labels, gauge.value)


def _was_ready(subject: Custom, generation: object) -> bool:
    ready = _ready(subject)
    return ready.get("status") == "True" and ready.get("observedGeneration") == generation


def _ready(subject: Custom) -> Json:
    return conditions.find(subject.stored_status(), READY) or {}
