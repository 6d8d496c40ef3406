"""Which cluster serves, which is on trial, and each one's share of capacity and traffic. Status has it."""

from dataclasses import dataclass, replace

from trimtab.model import seconds
from trimtab.ray.api.service import ClusterServiceStatus, ClusterUpgradeOptions, RayServiceStatus


@dataclass(frozen=True, slots=True)
class Role:
    cluster: str = ""
    capacity: int | None = None
    """In per cent, as is the traffic, which never exceeds it. Only incremental upgrades have them."""
    traffic: int | None = None
    moved_at: float | None = None

    @classmethod
    def stored(cls, entry: ClusterServiceStatus) -> "Role":
        moved_at = seconds(entry.last_traffic_migrated_time) or None
        return cls(entry.ray_cluster_name, entry.target_capacity, entry.traffic_routed_percent, moved_at)


@dataclass(frozen=True, slots=True)
class Roles:
    active: Role = Role()
    pending: Role = Role()

    @classmethod
    def stored(cls, status: RayServiceStatus) -> "Roles":
        return cls(Role.stored(status.active_service_status), Role.stored(status.pending_service_status))

    @property
    def clusters(self) -> list[str]:
        return [role.cluster for role in (self.active, self.pending) if role.cluster]

    def normalized(self, incremental: bool) -> "Roles":
        """With shares if upgrades are incremental, else without. A lone cluster has all capacity."""
        if not incremental:
            return Roles(Role(self.active.cluster), Role(self.pending.cluster))
        if len(self.clusters) < 2:
            return Roles(_alone(self.active, traffic=100), _alone(self.pending, traffic=0))
        traffic = _percent(self.pending.traffic, 0)
        return Roles(_at_least(self.active, 100 - traffic, 100), _at_least(self.pending, traffic, 0))


def shift(gaining: Role, losing: Role, traffic: int, now: float) -> tuple[Role, Role]:
    capacity = max(gaining.capacity or 0, traffic)
    return Role(gaining.cluster, capacity, traffic, now), replace(losing, traffic=100 - traffic, moved_at=now)


def next_step(gaining: Role, losing: Role, options: ClusterUpgradeOptions, now: float) -> tuple[Role, Role]:
    """One step of an upgrade or, with the sides swapped, of its rollback."""
    has, room, other = gaining.traffic or 0, gaining.capacity or 0, losing.capacity or 0
    if has < room:
        return shift(gaining, losing, min(has + options.step_size_percent, room), now)
    if room + other > 100:
        return gaining, replace(losing, capacity=max(other - options.max_surge_percent, 100 - has))
    return replace(gaining, capacity=min(room + options.max_surge_percent, 100)), losing


def within_surge(gaining: Role, losing: Role, options: ClusterUpgradeOptions) -> Role:
    """Limits the gaining cluster's capacity to what the surge allows, unless its traffic needs more."""
    allowed = max(100 + options.max_surge_percent - (losing.capacity or 0), gaining.traffic or 0)
    return replace(gaining, capacity=min(gaining.capacity or 0, allowed))


def _alone(role: Role, traffic: int) -> Role:
    return replace(role, capacity=100, traffic=traffic) if role.cluster else Role()


def _at_least(role: Role, traffic: int, default_capacity: int) -> Role:
    return replace(role, traffic=traffic, capacity=max(_percent(role.capacity, default_capacity), traffic))


def _percent(value: int | None, default: int) -> int:
    return default if value is None else min(max(value, 0), 100)
