"""What one pass knows of a RayService, and what it has come to ask for."""

from dataclasses import dataclass
from functools import cached_property

from trimtab.health.trial import TrialFailure
from trimtab.planning.cause import Cause
from trimtab.planning.context import Context
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.embedded import ClusterView
from trimtab.ray.service import clusters, config
from trimtab.ray.service.config import Config
from trimtab.ray.service.roles import Role, Roles
from trimtab.ray.service.serve_cluster import ServeCluster
from trimtab.ray.service.spec import Service
from trimtab.ray.service.state import Delivery, Memory


@dataclass
class ServiceContext(Context):
    service: Service
    roles: Roles
    memory: Memory

    @cached_property
    def config(self) -> Config | Cause:
        return config.read(self.service.spec.serve_config_v2)

    @cached_property
    def active(self) -> ServeCluster | None:
        return self._site(self.roles.active, whatever_its_spec=self.service.strategy == "None")

    @cached_property
    def pending(self) -> ServeCluster | None:
        return self._site(self.roles.pending, whatever_its_spec=False)

    @property
    def sites(self) -> list[ServeCluster]:
        return [site for site in (self.active, self.pending) if site is not None]

    @property
    def failure(self) -> TrialFailure | None:
        """Of the spec as it stands."""
        failure = self.memory.failure
        return failure if failure and failure.stands_for(self.service.subject) else None

    def is_current(self, site: ServeCluster) -> bool:
        return site.name in self._current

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
        """Each comparison hashes the whole spec, so a pass makes it once."""
        return {
            each.name for each in self.observed.owned(RAY_CLUSTER) if clusters.matches(self.service, each)
        }

    def _site(self, role: Role, *, whatever_its_spec: bool) -> ServeCluster | None:
        host = ClusterView.named(role.cluster, self.observed, self.service.settings)
        if host is None or host.view.terminating:
            return None
        follows = whatever_its_spec or host.name in self._current
        readable = self.config if isinstance(self.config, Config) else None
        delivery = self.memory.deliveries.get(role.cluster, Delivery())
        return ServeCluster(host, readable, follows, role.capacity, delivery, self.requests)
