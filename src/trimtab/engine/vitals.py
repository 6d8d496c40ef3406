"""Metrics about the objects themselves: which are not ready, and how long they take to heal."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from trimtab.kube.store import Store
from trimtab.model import conditions
from trimtab.model.core import Custom
from trimtab.model.meta import Json
from trimtab.model.observed import Kind

_ON_THE_WAY = ("PodsStarting", "Progressing")


class Outages:
    """An outage begins when an object that was Ready stops being so without an edit of its spec."""

    def __init__(self, clock: Callable[[], float], on_healed: Callable[[str, float], None]) -> None:
        """`on_healed` is told the cause, and the seconds that it lasted."""
        self._clock, self._on_healed = clock, on_healed
        self._open: dict[str, tuple[float, str]] = {}

    def notice(self, old: Custom | None, new: Custom | None) -> None:
        if old is None or new is None or old.metadata.generation != new.metadata.generation:
            self._open.pop(old.uid if old else "", None)
            return
        was, now = _ready(old), _ready(new)
        if now.get("status") == "True":
            if outage := self._open.pop(new.uid, None):
                self._on_healed(outage[1], self._clock() - outage[0])
        elif new.uid in self._open:
            since, cause = self._open[new.uid]
            self._open[new.uid] = since, now.get("reason", cause) if cause in _ON_THE_WAY else cause
        elif was.get("status") == "True" and was.get("observedGeneration") == now.get("observedGeneration"):
            self._open[new.uid] = self._clock(), now.get("reason", "")


class Census(Collector):
    """Read from the cache at each scrape. Only the leader reports, so that sums over pods are right."""

    def __init__(self) -> None:
        self.kinds: list[tuple[Kind, Store[Custom], Callable[[], bool]]] = []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        samples: dict[tuple[str, str], list[tuple[dict[str, str], float]]] = defaultdict(list)
        for kind, subjects, leading in self.kinds:
            for subject in subjects.objects.values() if leading() else ():
                identity = {"name": subject.name, "namespace": subject.metadata.namespace}
                for each in subject.stored_status().get("conditions") or ():
                    if each["type"] in (conditions.READY, "UpToDate") and each["status"] == "False":
                        labels = {
                            "kind": kind.resource.kind,
                            "condition": each["type"],
                            "reason": each["reason"],
                        }
                        samples["trimtab_unmet_condition", "1 while an object's condition is False."].append(
                            (identity | labels, 1)
                        )
                for gauge in kind.gauges(subject):
                    samples[gauge.name, gauge.help].append(
                        (identity | {"uid": subject.uid} | gauge.labels, gauge.value)
                    )
        for (name, help), found in samples.items():
            family = GaugeMetricFamily(name, help)
            for labels, value in found:
                family.add_sample(name, labels, value)
            yield family


def _ready(subject: Custom) -> Json:
    return conditions.find(subject.stored_status(), conditions.READY) or {}
