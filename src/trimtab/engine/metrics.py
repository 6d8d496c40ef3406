"""The engine's Prometheus metrics."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from trimtab.engine.object_metrics import ObjectCollector


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.leading = Gauge("trimtab_leading", "1 while this process may write.", registry=registry)
        self.terms: list[Callable[[], bool]] = []
        """For each Lease, whether we hold it."""
        self.leading.set_function(lambda: any(holds() for holds in self.terms))
        self.queue_depth = Gauge(
            "trimtab_queue_depth", "Objects waiting for a pass.", ["kind"], registry=registry
        )
        self.pass_seconds = Histogram(
            "trimtab_pass_seconds", "Time taken by one pass over one object.", ["kind"], registry=registry
        )
        self.pass_errors = Counter(
            "trimtab_pass_errors", "Passes that a bug in Trimtab cut short.", ["kind"], registry=registry
        )
        self.repairs = Counter(
            "trimtab_repairs",
            "Objects that became Ready again, by what was wrong.",
            ["kind", "cause"],
            registry=registry,
        )
        self.heal_seconds = Histogram(
            "trimtab_heal_seconds",
            "How long those were not Ready.",
            ["kind", "cause"],
            buckets=(1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600),
            registry=registry,
        )
        self.competitors = Gauge(
            "trimtab_rivals", "Other operators for which this one stands back.", ["lease"], registry=registry
        )
        self.nodes_unreadable = Gauge(
            "trimtab_nodes_unreadable",
            "1 if dead nodes cannot be noticed, for lack of the right.",
            registry=registry,
        )
        self.objects = ObjectCollector()
        registry.register(self.objects)
        self._request_seconds = Histogram(
            "trimtab_api_request_seconds",
            "Requests to the API server, watches apart. Code 0 means no answer.",
            ["method", "code"],
            registry=registry,
        )

    def observe_request(self, method: str, code: int, seconds: float) -> None:
        self._request_seconds.labels(method, code).observe(seconds)
