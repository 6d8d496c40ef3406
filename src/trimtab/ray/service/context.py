"""The context of one pass over a RayService: its spec, its stored state, and its two clusters."""

from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct

from trimtab.health.trial import Stopwatch, TrialFailure
from trimtab.model import Custom
from trimtab.planning import Cause, Context, dependents, json_state
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.service import RayServiceStatus
from trimtab.ray.service.clusters import matches
from trimtab.ray.service.roles import Role, Roles
from trimtab.ray.service.serve_cluster import Delivery, ServeCluster
from trimtab.ray.service.spec import Config, Service, read_config


class ServiceState(Struct, frozen=True, omit_defaults=True):
    """What a RayService must store and its status has no field for. It is kept in one annotation."""

    owner: str = ""
    """The service's UID, so that a copy of the manifest starts afresh."""
    deliveries: dict[str, Delivery] = {}
    stopwatch: Stopwatch | None = None
    failure: TrialFailure | None = None

    @classmethod
    def stored(cls, subject: Custom) -> "ServiceState":
        state = STATE.read(subject)
        return state if state.owner == subject.uid else cls(subject.uid)


STATE = json_state(
    "trimtab/service-state",
    ServiceState,
    ServiceState(),
    "RayService",
    "The Serve config that each cluster accepted last, and the timer or the failure of an upgrade.",
)


@dataclass
class ServiceContext(Context):
    service: Service
    stored: RayServiceStatus
    roles: Roles
    state: ServiceState

    @cached_property
    def config(self) -> Config | Cause:
        return read_config(self.service.spec.serve_config_v2)

    @cached_property
    def active(self) -> ServeCluster | None:
        return self._cluster(self.roles.active, always_follows_spec=self.service.strategy == "None")

    @cached_property
    def pending(self) -> ServeCluster | None:
        return self._cluster(self.roles.pending, always_follows_spec=False)

    @property
    def clusters(self) -> list[ServeCluster]:
        return [cluster for cluster in (self.active, self.pending) if cluster is not None]

    @property
    def failure(self) -> TrialFailure | None:
        """Why the present spec failed its trial, if it did."""
        failure = self.state.failure
        return failure if failure and failure.stands_for(self.subject) else None

    def is_current(self, cluster: ServeCluster) -> bool:
        return cluster.name in self._current

    @property
    def is_trial_unwanted(self) -> bool:
        if self.pending is None:
            return False
        needless = self.active is not None and self.is_current(self.active)
        return needless or self.failure is not None or not self.is_current(self.pending)

    @property
    def is_rolling_back(self) -> bool:
        return self.is_trial_unwanted and bool(self.roles.pending.traffic)

    @cached_property
    def _current(self) -> set[str]:
        """The clusters that match the spec. Each comparison hashes all of it, so a pass makes it once."""
        return {each.name for each in self.observed.owned(RAY_CLUSTER) if matches(self.service, each)}

    def _cluster(self, role: Role, *, always_follows_spec: bool) -> ServeCluster | None:
        view = dependents.find(self.observed, RAY_CLUSTER, role.cluster)
        if view is None or view.terminating:
            return None
        follows = always_follows_spec or view.name in self._current
        readable = self.config if isinstance(self.config, Config) else None
        delivered, settings = self.state.deliveries.get(view.name, Delivery()), self.service.settings
        return ServeCluster(view, self.observed, settings, readable, follows, role.capacity, delivered)
