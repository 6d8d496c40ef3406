"""From what is observed of one RayService to what should be done about it.

Status records the roles. A pass either changes them, or has clusters, configs and routes follow them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from trimtab.model.core import SECRET, SERVICE
from trimtab.model.meta import Json
from trimtab.model.pod import POD
from trimtab.model.validation import InvalidSpec
from trimtab.planning import conditions, dependents
from trimtab.planning.cause import Cause
from trimtab.planning.kind import Kind, NestedWatch, Watch
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Action, Change, Patch, Plan, Recheck, Stage, set_finalizer, write_status
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import Request
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER, is_ours
from trimtab.ray.api.service import RAY_SERVICE
from trimtab.ray.embedded import ClusterView
from trimtab.ray.service import (
    clusters,
    deadline,
    gateway,
    retirement,
    services,
    shutdown,
    state,
    status,
    upgrade,
)
from trimtab.ray.service.clusters import TOKEN
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.gateway import GATEWAY, HTTP_ROUTE
from trimtab.ray.service.roles import Roles
from trimtab.ray.service.serve_cluster import ServeCluster
from trimtab.ray.service.services import ENDPOINT_SLICE
from trimtab.ray.service.spec import Service, excludes_head
from trimtab.ray.service.state import Delivery
from trimtab.ray.service.upgrade import Move
from trimtab.ray.settings import Settings


def plan(observed: Observed, settings: Settings) -> Plan:
    subject = observed.subject
    if not is_ours(subject):
        return Plan()
    if subject.terminating:
        return shutdown.plan_deletion(observed)
    stored = subject.stored_status()
    try:
        service = Service.read(subject, settings)
    except InvalidSpec as error:
        timed_out = status.ready_reason(stored) == shutdown.TIMED_OUT
        return Plan() if timed_out else _plan_invalid(observed, settings, error)
    if shutdown.FINALIZER not in subject.metadata.finalizers and not observed.paused:
        return Plan([[set_finalizer(RAY_SERVICE, subject, shutdown.FINALIZER, True)]])
    roles = Roles.stored(stored).normal(service.increments is not None)
    ctx = ServiceContext(service, roles, state.recall(subject), observed=observed)
    return (
        shutdown.plan_suspension(observed, service.spec.suspend) or shutdown.plan_timeout(ctx) or _plan(ctx)
    )


def _plan(ctx: ServiceContext) -> Plan:
    subject, excluded = ctx.observed.subject, ctx.service.spec.exclude_head_pod_from_serve_svc
    if adoptions := _adopt(ctx):
        return Plan([adoptions])
    head_labels = [patch for site in ctx.sites for patch in site.head_label(excluded)]
    deliveries = {site.name: site.delivery for site in ctx.sites if site.delivery.at}
    remembered = structs.replace(deadline.judge(ctx), deliveries=_with_absentees(ctx, deliveries))
    notes = state.keep(subject, remembered)
    move = None if notes else upgrade.next_move(ctx)
    stages = [head_labels, *(_record(ctx, move) if move else _follow_roles(ctx, notes))]
    stored, wanted = subject.stored_status(), status.build(ctx, ctx.roles)
    if any(site.is_unknown for site in ctx.sites) and _only_rays_word_is_missing(stored, wanted):
        wanted = stored
    lacking = [each.resource for each in gateway.wanted(ctx) if each.resource in ctx.observed.unavailable]
    return Plan(stages, wanted, status.is_urgent(stored, wanted), ctx.requests, ctx.wake_at, lacking)


def _plan_invalid(observed: Observed, settings: Settings, error: InvalidSpec) -> Plan:
    """Nothing moves, but what serves is kept serving: a head that restarts needs its config again."""
    subject = observed.subject
    role, known = Roles.stored(subject.stored_status()).active, state.recall(subject)
    upkeep: list[Action] = []
    requests: list[Request] = []
    if (host := ClusterView.named(role.cluster, observed, settings)) and role.cluster in known.deliveries:
        site = ServeCluster(host, None, False, role.capacity, known.deliveries[role.cluster], requests)
        upkeep += site.head_label(excludes_head(subject))
        upkeep += state.keep(
            subject, structs.replace(known, deliveries=known.deliveries | {site.name: site.delivery})
        )
    cause = Cause(Reason.VALIDATION_FAILED, f"{error}.", "Correct the spec; until then no edit is applied.")
    warning = Cause(Reason.INVALID_RAY_SERVICE_SPEC, cause.summary)
    return Plan([upkeep], status.with_cause(observed, cause), urgent=True, requests=requests, warning=warning)


def _with_absentees(ctx: ServiceContext, deliveries: dict[str, Delivery]) -> dict[str, Delivery]:
    """A cluster that has a role may only be late in the cache."""
    known = ctx.memory.deliveries
    return {name: known[name] for name in ctx.roles.clusters if name in known} | deliveries


def _only_rays_word_is_missing(stored: Json, wanted: Json) -> bool:
    """Then the last leader's status is the latest, and a restart costs no write."""
    fields = ("observedGeneration", "numServeEndpoints")
    judged = conditions.find(stored, status.UP_TO_DATE) is not None
    return judged and all(stored.get(name) == wanted.get(name) for name in fields)


def _adopt(ctx: ServiceContext) -> list[Action]:
    subject, stored = ctx.service.subject, ctx.service.subject.stored_status()
    newest = ctx.pending if ctx.roles.pending.cluster else ctx.active
    was_seen = stored.get("observedGeneration") == subject.metadata.generation
    trusted = (
        was_seen and ctx.service.strategy != "None" and not conditions.holds(stored, status.ROLLING_BACK)
    )
    return [
        clusters.adopt(ctx.service, site.host.view, made_from_this_spec=trusted and site is newest)
        for site in ctx.sites
        if not clusters.is_stamped(site.host.view)
    ]


def _record(ctx: ServiceContext, move: Move) -> list[Stage]:
    write = write_status(
        RAY_SERVICE, ctx.service.subject, status.build(ctx, move.roles), move.why, RAY_SERVICE.kind
    )
    return [move.rechecks, [write] if write else []]


def _follow_roles(ctx: ServiceContext, notes: Sequence[Action]) -> list[Stage]:
    service, observed, pending = ctx.service, ctx.observed, ctx.roles.pending.cluster
    tokens = [patch for site in ctx.sites[:1] for patch in clusters.keep_token(observed, site.host)]
    retirements = list(retirement.retire(ctx))
    changes: list[Action] = [*tokens, *_route(ctx), *retirements]
    for site in ctx.sites:
        changes += clusters.updates(service, site.host.view, is_current=ctx.is_current(site))
    if pending and ctx.pending is None and not tokens:
        changes.append(clusters.create(service, observed, pending, is_first=ctx.active is None))
    # From an old view, we would send requests to a retired cluster, delete its successor or, as a new
    # leader, send Ray a config that has since been replaced.
    doubt = changes or any(site.is_unknown for site in ctx.sites)
    confirm = [Recheck(RAY_SERVICE, service.subject.key, service.subject)] if doubt else []
    confirm += retirement.recheck_routes(ctx) if retirements else []
    return [confirm, [*changes, *notes]]


def _route(ctx: ServiceContext) -> list[Change]:
    """A patch that lands late must not turn the traffic back, so each needs the version that was seen."""
    changes = [] if upgrade.is_switch_held(ctx) else list(services.converge(ctx))
    return [replace(each, if_unchanged=True) if isinstance(each, Patch) else each for each in changes]


def ray_service_kind(settings: Settings) -> Kind:
    slices = Watch(ENDPOINT_SLICE, labels.ORIGIN_NAME, label_names_parent=True, optional=True)
    watches = [
        dependents.watch(SERVICE),
        dependents.watch(GATEWAY, optional=True),
        dependents.watch(HTTP_ROUTE, optional=True),
        Watch(TOKEN, labels.ORIGIN_NAME, label_names_parent=True),
        slices,
    ]
    clusters = NestedWatch(RAY_CLUSTER, [Watch(POD, labels.CLUSTER), Watch(SECRET, labels.CLUSTER), slices])
    return Kind(RAY_SERVICE, watches, partial(plan, settings=settings), clusters, optional=True)
