"""Ray Serve: the dashboard's routes for it, and each pod's proxy."""

import asyncio
from dataclasses import dataclass, field

from msgspec.json import decode

from tests.simulation.manifests import is_head
from tests.simulation.model.flaky_network import LATENCY, FlakyNetwork
from tests.simulation.model.loop import later, now
from tests.simulation.services.manifests import FAILING, REFUSED, SLOW, versions_in
from trimtab.engine.polling.dialer import BadReply, Refused

PROXY_PORT, METRICS_PORT = 8000, 8080
DEPLOY_SECONDS, SLOW_DEPLOY_SECONDS, SCALE_SECONDS = 4, 100, 2
METRICS_PERIOD = 10
IMPORT_ERROR = "ModuleNotFoundError: No module named 'failing'"
OBJECTION = "Found duplicate applications for route prefix /"


@dataclass(slots=True, eq=False)
class Application:
    version: str
    settles_at: float

    @property
    def status(self):
        if now() < self.settles_at:
            return "DEPLOYING"
        return "DEPLOY_FAILED" if self.version == FAILING else "RUNNING"


@dataclass(slots=True, eq=False)
class Instance:
    """The truth about Serve in one session of Ray."""

    applications: dict = field(default_factory=dict)
    capacity: int | None = None
    has_routes: bool = False
    """Replicas that run stay through an update that fails."""
    all_ran_at: float = -1
    """When it last said that every application of its present config runs."""

    @property
    def versions(self):
        return {name: each.version for name, each in self.applications.items()}

    @property
    def all_run(self):
        return {each.status for each in self.applications.values()} == {"RUNNING"}


class Serve:
    def __init__(self, kubelets):
        self.instances = {}
        """By Session, from its first config on."""
        self.on_config = []
        """Observers, each called with the head and the config that it is about to accept."""
        self.requests = []
        """Each is the Container, and the times at which the request begins and ends."""
        self._kubelets = kubelets
        kubelets.probes.append(lambda container: is_head(container.pod) or self.is_healthy(container))

    def __call__(self, head, call):
        match call.method, call.path.partition("?")[0]:
            case "PUT", "/api/serve/applications/":
                return self._accept(head, decode(call.body))
            case "GET", "/api/serve/applications/":
                return _report(self.instances.get(head.session, Instance()))
        return None

    def around(self, container):
        """The Instance that it is a part of, or None."""
        head = container.head
        return self.instances.get(head.session) if head and head.running else None

    def is_healthy(self, container):
        """A worker's proxy also needs a replica beside it."""
        instance = self.around(container)
        return bool(instance and instance.has_routes and (is_head(container.pod) or instance.capacity != 0))

    def in_flight(self, container, moment):
        return sum(each is container and began <= moment < ends for each, began, ends in self.requests)

    def _accept(self, head, config):
        versions, capacity = versions_in(config), config.get("target_capacity")
        if REFUSED in versions.values():
            raise BadReply("HTTP 400", 400, OBJECTION)
        for observe in self.on_config:
            observe(head, config)
        instance = self.instances.setdefault(head.session, Instance())
        if versions != instance.versions:
            instance.all_ran_at = -1
        for name, version in versions.items():
            if instance.versions.get(name) != version:
                seconds = SLOW_DEPLOY_SECONDS if version == SLOW else DEPLOY_SECONDS
                instance.applications[name] = Application(version, now() + seconds)
            application = instance.applications[name]
            if capacity != instance.capacity:
                application.settles_at = max(application.settles_at, now() + SCALE_SECONDS)
            later(max(application.settles_at - now(), 0) + 0.001, self._settle, instance)
        instance.capacity = capacity
        return {}

    def _settle(self, instance):
        instance.has_routes |= any(each.status == "RUNNING" for each in instance.applications.values())
        self._kubelets.wake()


def _report(instance):
    if instance.all_run:
        instance.all_ran_at = now()
    applications = {
        name: {"status": each.status, "message": IMPORT_ERROR * (each.status == "DEPLOY_FAILED")}
        for name, each in instance.applications.items()
    }
    return {"applications": applications, "target_capacity": instance.capacity}


class ServeNetwork(FlakyNetwork):
    def __init__(self, kubelets, apis, mishaps, serve):
        super().__init__(kubelets, apis, mishaps)
        self._proxies = serve

    async def send_within(self, container, call):
        if call.port not in (PROXY_PORT, METRICS_PORT) or not container.running:
            return await super().send_within(container, call)
        await asyncio.sleep(LATENCY)
        if call.port == METRICS_PORT:
            count = self._proxies.in_flight(container, now() - now() % METRICS_PERIOD)
            return b'ray_serve_num_ongoing_http_requests{node_id="n"} %d.0\n' % count
        if self._proxies.around(container) is None:
            raise Refused("connection refused")
        if not self._proxies.is_healthy(container):
            raise BadReply("HTTP 503", 503)
        return b"success"
