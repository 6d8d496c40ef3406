"""When a cluster goes on trial, takes over, or is given up. Each rule gives the next roles, or None."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from trimtab.model.core import SERVICE
from trimtab.model.digest import name_suffix
from trimtab.model.meta import Key
from trimtab.planning.cause import Cause
from trimtab.planning.plan import Recheck
from trimtab.planning.reasons import Reason
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.embedded import ClusterView
from trimtab.ray.service import gateway, roles
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.roles import Role, Roles
from trimtab.ray.service.serve_cluster import ServeCluster, endpoints_of

SETTLING_SECONDS = 2
"""For a change of a Service or a route to reach every proxy."""


class Move(NamedTuple):
    roles: Roles
    why: str
    rechecks: Sequence[Recheck] = ()


def next_move(ctx: ServiceContext) -> Move | None:
    for rule in (_lose_active, _drop_pending, _begin_trial, _promote, _retreat, _shift_traffic):
        if move := rule(ctx):
            return move._replace(roles=move.roles.normal(ctx.service.increments is not None))
    return None


def hindrance(ctx: ServiceContext, site: ServeCluster) -> Cause | None:
    """Why a cluster cannot be given more."""
    if site.follows_spec and isinstance(ctx.config, Cause):
        return ctx.config
    if site.trouble:
        return site.trouble
    if not site.endpoints and site.capacity != 0:
        summary = f"RayCluster {site.name} runs every application, but no pod of it takes requests yet."
        return site.host.fault or Cause(Reason.NO_ENDPOINTS, summary)
    return gateway.trouble(ctx) if ctx.service.increments and ctx.active else None


def is_switch_held(ctx: ServiceContext) -> bool:
    """A successor may fail between taking over and being turned to. Its predecessor then serves on."""
    active, observed = ctx.active, ctx.observed
    if active is None or ctx.service.increments or (active.endpoints and not active.trouble):
        return False
    selectors = (each.spec.selector for each in observed.owned(SERVICE))
    others = {each.get(labels.CLUSTER, "") for each in selectors if labels.SERVE in each} - {active.name}
    hosts = (ClusterView.named(name, observed, ctx.service.settings) for name in others)
    return any(host and endpoints_of(host) for host in hosts)


def _lose_active(ctx: ServiceContext) -> Move | None:
    name = ctx.roles.active.cluster
    if not name or ctx.active is not None:
        return None
    seen = next((each for each in ctx.observed.owned(RAY_CLUSTER) if each.name == name), None)
    recheck = Recheck(RAY_CLUSTER, Key(ctx.service.subject.key.namespace, name), seen)
    return Move(Roles(pending=ctx.roles.pending), f"RayCluster {name} was deleted", [recheck])


def _drop_pending(ctx: ServiceContext) -> Move | None:
    name, without = ctx.roles.pending.cluster, Roles(ctx.roles.active)
    if name and ctx.pending is None:
        # One that is not there has still to be made, unless it has served or is no longer wanted.
        deleted = any(each.name == name for each in ctx.observed.owned(RAY_CLUSTER))
        gone = deleted or bool(ctx.roles.pending.traffic) or not _needs_new_cluster(ctx)
        return Move(without, f"RayCluster {name} is gone") if gone else None
    if ctx.is_trial_unwanted and not ctx.is_rolling_back:
        return Move(
            without, f"RayCluster {name} {'has failed' if ctx.failure else 'no longer matches the spec'}"
        )
    return None


def _needs_new_cluster(ctx: ServiceContext) -> bool:
    if ctx.failure is not None:
        return False
    return ctx.active is None or not (ctx.is_current(ctx.active) or ctx.service.strategy == "None")


def _begin_trial(ctx: ServiceContext) -> Move | None:
    if ctx.roles.pending.cluster or not _needs_new_cluster(ctx) or isinstance(ctx.config, Cause):
        return None
    name = f"{ctx.service.name}-{name_suffix(f'{ctx.observed.seed:x}')}"
    return Move(Roles(ctx.roles.active, Role(name)), f"RayCluster {name} goes on trial")


def _promote(ctx: ServiceContext) -> Move | None:
    site = ctx.pending
    if site is None or ctx.is_trial_unwanted:
        return None
    # The old cluster keeps its last replicas, which finish what they have begun, until it is deleted.
    gradual = ctx.service.increments is not None and ctx.active is not None
    if ctx.roles.pending.traffic == 100 if gradual else hindrance(ctx, site) is None:
        return Move(Roles(ctx.roles.pending), f"RayCluster {site.name} takes over")
    return None


def _retreat(ctx: ServiceContext) -> Move | None:
    """Requests must not wait out the intervals on a cluster that has stopped answering."""
    active, pending = ctx.active, ctx.pending
    if not (active and pending and ctx.roles.pending.traffic) or pending.endpoints or not active.endpoints:
        return None
    back = roles.shift(ctx.roles.active, ctx.roles.pending, 100, ctx.observed.now)
    return Move(Roles(*back), f"RayCluster {pending.name} takes no requests, so all of them go back")


def _shift_traffic(ctx: ServiceContext) -> Move | None:
    pace, active, pending = ctx.service.increments, ctx.active, ctx.pending
    if pace is None or active is None or pending is None:
        return None
    sides = [(pending, ctx.roles.pending), (active, ctx.roles.active)]
    (winner, gaining), (loser, losing) = reversed(sides) if ctx.is_rolling_back else sides
    if hindrance(ctx, winner) is not None:
        # It may lack the room for what it was given while the other took no requests.
        curbed = roles.within_surge(gaining, losing, pace)
        if curbed == gaining or not loser.endpoints or not _has_settled(ctx, gaining):
            return None
        return _sharing(ctx, curbed, losing)
    if not loser.endpoints:  # There is nothing to be gradual for.
        pace = structs.replace(pace, step_size_percent=100, max_surge_percent=100, interval_seconds=0)
    elif not (loser.is_delivered or ctx.is_rolling_back):
        return None  # It has yet to give up the capacity that the next surge takes.
    moves_traffic = (gaining.traffic or 0) < (gaining.capacity or 0)
    pause = pace.interval_seconds if moves_traffic else SETTLING_SECONDS
    if not ctx.wait_until((gaining.moved_at or 0) + pause):
        return None
    return _sharing(ctx, *roles.next_step(gaining, losing, pace, ctx.observed.now))


def _has_settled(ctx: ServiceContext, role: Role) -> bool:
    """Whether every proxy gives it the share that its role does."""
    return gateway.trouble(ctx) is None and ctx.wait_until((role.moved_at or 0) + SETTLING_SECONDS)


def _sharing(ctx: ServiceContext, gaining: Role, losing: Role) -> Move:
    why = (
        f"RayCluster {gaining.cluster} has {gaining.traffic}% of the traffic and {gaining.capacity}% "
        f"capacity, and {losing.cluster} {losing.capacity}% capacity"
    )
    return Move(Roles(gaining, losing) if ctx.is_rolling_back else Roles(losing, gaining), why)
