"""When a cluster goes on trial, takes over, or is given up. Each rule gives the next roles, or None."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from trimtab.model.conditions import Cause
from trimtab.model.core import SERVICE
from trimtab.model.digest import name_suffix
from trimtab.model.meta import Key
from trimtab.model.plan import Recheck
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.embedded import Host
from trimtab.ray.service import gateway, roles
from trimtab.ray.service.roles import Role, Roles
from trimtab.ray.service.site import Site, endpoints_of
from trimtab.ray.service.work import Work

SETTLING_SECONDS = 2
"""For a change of a Service or a route to reach every proxy."""


class Move(NamedTuple):
    roles: Roles
    why: str
    rechecks: Sequence[Recheck] = ()


def next_move(work: Work) -> Move | None:
    for rule in (_lose_active, _drop_pending, _begin_trial, _promote, _retreat, _shift_traffic):
        if move := rule(work):
            return move._replace(roles=move.roles.normal(work.service.increments is not None))
    return None


def hindrance(work: Work, site: Site) -> Cause | None:
    """Why a cluster cannot be given more."""
    if site.follows_spec and isinstance(work.config, Cause):
        return work.config
    if site.trouble:
        return site.trouble
    if not site.endpoints and site.capacity != 0:
        summary = f"RayCluster {site.name} runs every application, but no pod of it takes requests yet."
        return site.host.fault or Cause("NoEndpoints", summary, transient=True)
    return gateway.trouble(work) if work.service.increments and work.active else None


def is_switch_held(work: Work) -> bool:
    """A successor may fail between taking over and being turned to. Its predecessor then serves on."""
    active, observed = work.active, work.observed
    if active is None or work.service.increments or (active.endpoints and not active.trouble):
        return False
    selectors = (each.spec.selector for each in observed.owned(SERVICE))
    others = {each.get(labels.CLUSTER, "") for each in selectors if labels.SERVE in each} - {active.name}
    hosts = (Host.named(name, observed, work.service.settings) for name in others)
    return any(host and endpoints_of(host) for host in hosts)


def _lose_active(work: Work) -> Move | None:
    name = work.roles.active.cluster
    if not name or work.active is not None:
        return None
    seen = next((each for each in work.observed.owned(RAY_CLUSTER) if each.name == name), None)
    recheck = Recheck(RAY_CLUSTER, Key(work.service.subject.key.namespace, name), seen)
    return Move(Roles(pending=work.roles.pending), f"RayCluster {name} was deleted", [recheck])


def _drop_pending(work: Work) -> Move | None:
    name, without = work.roles.pending.cluster, Roles(work.roles.active)
    if name and work.pending is None:
        # One that is not there has still to be made, unless it has served or is no longer wanted.
        deleted = any(each.name == name for each in work.observed.owned(RAY_CLUSTER))
        gone = deleted or bool(work.roles.pending.traffic) or not _needs_new_cluster(work)
        return Move(without, f"RayCluster {name} is gone") if gone else None
    if work.is_trial_unwanted and not work.is_rolling_back:
        return Move(
            without, f"RayCluster {name} {'has failed' if work.failure else 'no longer matches the spec'}"
        )
    return None


def _needs_new_cluster(work: Work) -> bool:
    if work.failure is not None:
        return False
    return work.active is None or not (work.is_current(work.active) or work.service.strategy == "None")


def _begin_trial(work: Work) -> Move | None:
    if work.roles.pending.cluster or not _needs_new_cluster(work) or isinstance(work.config, Cause):
        return None
    name = f"{work.service.name}-{name_suffix(f'{work.observed.seed:x}')}"
    return Move(Roles(work.roles.active, Role(name)), f"RayCluster {name} goes on trial")


def _promote(work: Work) -> Move | None:
    site = work.pending
    if site is None or work.is_trial_unwanted:
        return None
    # The old cluster keeps its last replicas, which finish what they have begun, until it is deleted.
    gradual = work.service.increments is not None and work.active is not None
    if work.roles.pending.traffic == 100 if gradual else hindrance(work, site) is None:
        return Move(Roles(work.roles.pending), f"RayCluster {site.name} takes over")
    return None


def _retreat(work: Work) -> Move | None:
    """Requests must not wait out the intervals on a cluster that has stopped answering."""
    active, pending = work.active, work.pending
    if not (active and pending and work.roles.pending.traffic) or pending.endpoints or not active.endpoints:
        return None
    back = roles.shift(work.roles.active, work.roles.pending, 100, work.observed.now)
    return Move(Roles(*back), f"RayCluster {pending.name} takes no requests, so all of them go back")


def _shift_traffic(work: Work) -> Move | None:
    pace, active, pending = work.service.increments, work.active, work.pending
    if pace is None or active is None or pending is None:
        return None
    sides = [(pending, work.roles.pending), (active, work.roles.active)]
    (winner, gaining), (loser, losing) = reversed(sides) if work.is_rolling_back else sides
    if hindrance(work, winner) is not None:
        # It may lack the room for what it was given while the other took no requests.
        curbed = roles.within_surge(gaining, losing, pace)
        if curbed == gaining or not loser.endpoints or not _has_settled(work, gaining):
            return None
        return _sharing(work, curbed, losing)
    if not loser.endpoints:  # There is nothing to be gradual for.
        pace = structs.replace(pace, step_size_percent=100, max_surge_percent=100, interval_seconds=0)
    elif not (loser.is_delivered or work.is_rolling_back):
        return None  # It has yet to give up the capacity that the next surge takes.
    moves_traffic = (gaining.traffic or 0) < (gaining.capacity or 0)
    pause = pace.interval_seconds if moves_traffic else SETTLING_SECONDS
    if not work.is_due((gaining.moved_at or 0) + pause):
        return None
    return _sharing(work, *roles.next_step(gaining, losing, pace, work.observed.now))


def _has_settled(work: Work, role: Role) -> bool:
    """Whether every proxy gives it the share that its role does."""
    return gateway.trouble(work) is None and work.is_due((role.moved_at or 0) + SETTLING_SECONDS)


def _sharing(work: Work, gaining: Role, losing: Role) -> Move:
    why = (
        f"RayCluster {gaining.cluster} has {gaining.traffic}% of the traffic and {gaining.capacity}% "
        f"capacity, and {losing.cluster} {losing.capacity}% capacity"
    )
    return Move(Roles(gaining, losing) if work.is_rolling_back else Roles(losing, gaining), why)
