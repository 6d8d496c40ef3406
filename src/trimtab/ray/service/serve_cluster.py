"""One cluster as a place that serves: the config that it should have, and how its applications fare."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from trimtab.model.digest import fingerprint
from trimtab.model.pod import POD, Pod
from trimtab.planning.cause import Cause
from trimtab.planning.plan import Patch
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import HttpGet, HttpSend, Outcome, PodId, Request, Result
from trimtab.ray import labels
from trimtab.ray.cluster.features.serving import serve_port
from trimtab.ray.dashboard import nodes, serve
from trimtab.ray.dashboard.serve import Report
from trimtab.ray.embedded import ClusterView, Dashboard
from trimtab.ray.service.config import Config
from trimtab.ray.service.state import MAX_CONFIG_BYTES, Delivery

POLL_SECONDS, CALM_POLL_SECONDS = 1, 5
PROXY_POLL_SECONDS = 2
RESEND_SECONDS = 10
SEND_TIMEOUT_SECONDS = 60
"""The first config starts Serve's controller and proxy, and Ray answers only after that."""
PATIENCE_SECONDS = 30

_FAULTS = {"DEPLOY_FAILED": "DeployFailed", "UNHEALTHY": "ApplicationUnhealthy"}


@dataclass
class ServeCluster:
    """For one pass. Looking an answer up is what asks for it."""

    host: ClusterView
    spec_config: Config | None
    """None while the spec's cannot be read."""
    follows_spec: bool
    """Otherwise the spec has moved on to another cluster, and this one keeps the config that it has."""
    capacity: int | None
    remembered: Delivery
    requests: list[Request] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def endpoints(self) -> list[Pod]:
        return endpoints_of(self.host)

    @cached_property
    def report(self) -> Report | None:
        answer = self._status_answer
        return answer.value if answer and answer.outcome is Outcome.ANSWERED else None

    @cached_property
    def config(self) -> Config | None:
        """What it should run. None means that it is left as it is."""
        if self.follows_spec and self.spec_config is not None:
            return self.spec_config
        if self._last_config is not None or self.report is None:
            return self._last_config
        # We never knew what it runs, so the spec's config is a last resort.
        running_at = 100 if self.report.target_capacity is None else self.report.target_capacity
        off_capacity = self.capacity not in (None, running_at)
        return self.spec_config if off_capacity or not self.report.applications else None

    @cached_property
    def delivery(self) -> Delivery:
        """What to remember from this pass on."""
        if self.config is None or self.is_delivered:
            return self.remembered
        if self.remembered.digest not in ("", self._digest):
            return structs.replace(self.remembered, digest="")
        answer = self._delivery_answer
        if answer is None or answer.outcome is not Outcome.ANSWERED:
            return self.remembered
        fits = len(self.config.json.encode()) <= MAX_CONFIG_BYTES
        return Delivery(self._digest, self.host.observed.now, self.config.json if fits else "")

    @cached_property
    def is_delivered(self) -> bool:
        """A head without fault tolerance forgets the config when it restarts."""
        if self.config is None or self.remembered.digest != self._digest:
            return self.config is None
        report = self._report_after(self.remembered.at + RESEND_SECONDS)
        return report is None or all(name in report.applications for name in self.config.applications)

    @cached_property
    def trouble(self) -> Cause | None:
        """Why not every declared application runs. None when they all do."""
        of_cluster, of_serve = self.host.trouble, self._trouble_of_serve()
        if of_serve is None:
            return None
        if of_cluster and (
            self._dashboard is None or not of_cluster.transient or of_cluster.reason == Reason.QUEUED
        ):
            return (
                of_serve
                if of_serve.reason in (Reason.SERVE_CONFIG_REFUSED, Reason.DEPLOY_FAILED)
                else of_cluster
            )
        return of_serve

    @property
    def is_unknown(self) -> bool:
        """As it is to a new leader, until Ray first answers."""
        answer = self._status_answer
        return self._dashboard is not None and (
            answer is None or (self.report is None and not answer.failing_since)
        )

    def head_label(self, excluded: bool) -> list[Patch]:
        """The head takes requests while its proxy is healthy."""
        head = self.host.head
        healthy = False if excluded else self.proxy_health()
        if head is None or healthy is None or head.metadata.labels.get(labels.SERVE) == str(healthy).lower():
            return []
        changes = {"metadata": {"labels": {labels.SERVE: str(healthy).lower()}}}
        why = "its proxy takes requests" if healthy else "it takes no more requests"
        return [
            Patch(
                resource=POD, target=head, changes=changes, noun="HeadPodServeLabel", why=why, blocking=False
            )
        ]

    def proxy_health(self) -> bool | None:
        """None when there is no telling. One slow answer, or our own network's failure, proves nothing."""
        if (reachable := self.host.dashboard) is None:
            return None
        port, path = serve_port(reachable.cluster.head), nodes.SERVE_HEALTH_PATH
        answer = self._ask(HttpGet(PodId.of(reachable.head), port, path, every=PROXY_POLL_SECONDS))
        if answer is None or answer.failing_since is None:
            return True if answer and answer.outcome is Outcome.ANSWERED else None
        if answer.outcome is Outcome.REFUSED or answer.http_status:
            return False
        others_heard = (
            answer.outcome is Outcome.FAILED or self._report_after(answer.failing_since) is not None
        )
        return False if answer.at > answer.failing_since and others_heard else None

    def _trouble_of_serve(self) -> Cause | None:
        where = f"RayCluster {self.name}"
        sent = None if self.is_delivered else self._delivery_answer
        if sent and sent.http_status == 400:
            summary = f"Ray refused spec.serveConfigV2: {serve.gist(sent.complaint)}"
            return Cause(Reason.SERVE_CONFIG_REFUSED, summary, "Correct it. What is running stays as it is.")
        for answer in filter(None, (self._status_answer, sent)):
            if answer.failing_since is not None and answer.at >= answer.failing_since + PATIENCE_SECONDS:
                advice = (
                    "Check the head, and that network policies and the auth token let the operator reach it."
                )
                return Cause(
                    Reason.DASHBOARD_UNREACHABLE, f"{where}: Ray's dashboard fails ({answer.error}).", advice
                )
        # An earlier report would be about an earlier config.
        report = self._report_after(self.remembered.at) if self.is_delivered else None
        if report is None:
            return Cause(Reason.DEPLOYING, f"{where} is being given the Serve config.")
        return _trouble_in(report, self.config, where)

    def _report_after(self, moment: float) -> Report | None:
        return self.report if self._status_answer and self._status_answer.at > moment else None

    @cached_property
    def _last_config(self) -> Config | None:
        try:
            return Config.from_json(self.remembered.config)
        except ValueError:
            return None

    @cached_property
    def _digest(self) -> str:
        return fingerprint(self.config.json, self.capacity) if self.config else ""

    @property
    def _dashboard(self) -> Dashboard | None:
        found = self.host.dashboard
        return found if found and found.head.ready else None

    @cached_property
    def _status_answer(self) -> Result | None:
        if self._dashboard is None:
            return None
        ask = self._dashboard.get(serve.DECLARED_APPLICATIONS_PATH, serve.report, POLL_SECONDS)
        last = self.host.observed.results.get(ask)
        settled = self.remembered.digest and self.host.observed.now > self.remembered.at + 60
        calm = last is not None and (last.failing_since is not None or bool(settled))
        return self._ask(replace(ask, every=CALM_POLL_SECONDS) if calm else ask)

    @cached_property
    def _delivery_answer(self) -> Result | None:
        if self.config is None or self.remembered.digest not in ("", self._digest):
            return None
        answer = self._send(self.config)
        emptied = self.report is not None and not self.report.applications
        if answer and answer.http_status == 400 and emptied and self._last_config is not None:
            self._send(
                self._last_config
            )  # Its head has restarted, and the last good config is better than none.
        return answer

    def _send(self, config: Config) -> Result | None:
        # Nothing is sent in a new leader's first pass, which finds out whether its view is old.
        if self._dashboard is None or self._status_answer is None:
            return None
        share = "" if self.capacity is None else f", at {self.capacity}% capacity"
        body, why = config.at_capacity(self.capacity), f"it has the Serve config{share}"
        call = self._dashboard.send("PUT", serve.APPLICATIONS_PATH, body, why)
        return self._ask(replace(call, timeout=SEND_TIMEOUT_SECONDS))

    def _ask(self, ask: HttpGet | HttpSend) -> Result | None:
        self.requests.append(ask)
        return self.host.observed.results.get(ask)


def endpoints_of(host: ClusterView) -> list[Pod]:
    """The pods that a Service for this cluster sends requests to."""
    ready = (pod for pod in host.pods if pod.ready and not pod.terminating)
    return [pod for pod in ready if pod.metadata.labels.get(labels.SERVE) == "true"]


def _trouble_in(report: Report, config: Config | None, where: str) -> Cause | None:
    declared = config.applications if config else tuple(report.applications)
    if not declared:
        return Cause(Reason.NO_APPLICATIONS, "spec.serveConfigV2 declares no application.", "Add one.")
    found = {name: report.applications.get(name, serve.Application("NOT_STARTED")) for name in declared}
    name, worst = min(
        found.items(), key=lambda each: (each[1].status not in _FAULTS, each[1].status == "RUNNING")
    )
    if worst.status == "RUNNING":
        return None
    summary = f"{where}: application {name} is {worst.status}. {worst.complaint}".strip()
    if worst.status in _FAULTS:
        return Cause(_FAULTS[worst.status], summary, "Correct the application, its config or its image.")
    return Cause(Reason.DEPLOYING, summary)
