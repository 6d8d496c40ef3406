"""From what is observed of one RayService to what should be done about it.

Status records the roles. A pass either changes them, or has clusters, configs and routes follow them.
"""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from trimtab.model import conditions
from trimtab.model.asks import Ask
from trimtab.model.conditions import Cause
from trimtab.model.meta import Json
from trimtab.model.observed import Observed
from trimtab.model.plan import Action, Change, Patch, Plan, Recheck, Stage, set_finalizer, write_status
from trimtab.model.validation import InvalidSpec
from trimtab.ray.api.cluster import is_ours
from trimtab.ray.api.service import RAY_SERVICE
from trimtab.ray.embedded import Host
from trimtab.ray.service import (
    clusters,
    deadline,
    endings,
    gateway,
    memory,
    retirement,
    services,
    status,
    succession,
)
from trimtab.ray.service.memory import Delivery
from trimtab.ray.service.roles import Roles
from trimtab.ray.service.site import Site
from trimtab.ray.service.spec import Service, excludes_head
from trimtab.ray.service.succession import Move
from trimtab.ray.service.work import Work
from trimtab.ray.settings import Settings


def plan(observed: Observed, settings: Settings) -> Plan:
    subject = observed.subject
    if not is_ours(subject):
        return Plan()
    if subject.terminating:
        return endings.plan_deletion(observed)
    stored = subject.stored_status()
    try:
        service = Service.read(subject, settings)
    except InvalidSpec as error:
        timed_out = status.ready_reason(stored) == endings.TIMED_OUT
        return Plan() if timed_out else _plan_invalid(observed, settings, error)
    if endings.FINALIZER not in subject.metadata.finalizers and not observed.paused:
        return Plan([[set_finalizer(RAY_SERVICE, subject, endings.FINALIZER, True)]])
    roles = Roles.stored(stored).normal(service.increments is not None)
    work = Work(service, roles, memory.recall(subject), observed=observed)
    return (
        endings.plan_suspension(observed, service.spec.suspend) or endings.plan_timeout(work) or _plan(work)
    )


def _plan(work: Work) -> Plan:
    subject, excluded = work.observed.subject, work.service.spec.exclude_head_pod_from_serve_svc
    if adoptions := _adopt(work):
        return Plan([adoptions])
    head_labels = [patch for site in work.sites for patch in site.head_label(excluded)]
    deliveries = {site.name: site.delivery for site in work.sites if site.delivery.at}
    remembered = structs.replace(deadline.judge(work), deliveries=_with_absentees(work, deliveries))
    notes = memory.keep(subject, remembered)
    move = None if notes else succession.next_move(work)
    stages = [head_labels, *(_record(work, move) if move else _follow_roles(work, notes))]
    stored, wanted = subject.stored_status(), status.build(work, work.roles)
    if any(site.is_unknown for site in work.sites) and _only_rays_word_is_missing(stored, wanted):
        wanted = stored
    lacking = [each.resource for each in gateway.wanted(work) if each.resource in work.observed.unavailable]
    return Plan(stages, wanted, status.is_urgent(stored, wanted), work.asks, work.wake_at, lacking)


def _plan_invalid(observed: Observed, settings: Settings, error: InvalidSpec) -> Plan:
    """Nothing moves, but what serves is kept serving: a head that restarts needs its config again."""
    subject = observed.subject
    role, known = Roles.stored(subject.stored_status()).active, memory.recall(subject)
    upkeep: list[Action] = []
    asks: list[Ask] = []
    if (host := Host.named(role.cluster, observed, settings)) and role.cluster in known.deliveries:
        site = Site(host, None, False, role.capacity, known.deliveries[role.cluster], asks)
        upkeep += site.head_label(excludes_head(subject))
        upkeep += memory.keep(
            subject, structs.replace(known, deliveries=known.deliveries | {site.name: site.delivery})
        )
    cause = Cause("ValidationFailed", f"{error}.", "Correct the spec; until then no edit is applied.")
    warning = Cause("InvalidRayServiceSpec", cause.summary)
    return Plan([upkeep], status.with_cause(observed, cause), urgent=True, asks=asks, warning=warning)


def _with_absentees(work: Work, deliveries: dict[str, Delivery]) -> dict[str, Delivery]:
    """A cluster that has a role may only be late in the cache."""
    known = work.memory.deliveries
    return {name: known[name] for name in work.roles.clusters if name in known} | deliveries


def _only_rays_word_is_missing(stored: Json, wanted: Json) -> bool:
    """Then the last leader's status is the latest, and a restart costs no write."""
    fields = ("observedGeneration", "numServeEndpoints")
    judged = conditions.find(stored, status.UP_TO_DATE) is not None
    return judged and all(stored.get(name) == wanted.get(name) for name in fields)


def _adopt(work: Work) -> list[Action]:
    subject, stored = work.service.subject, work.service.subject.stored_status()
    newest = work.pending if work.roles.pending.cluster else work.active
    was_seen = stored.get("observedGeneration") == subject.metadata.generation
    trusted = (
        was_seen and work.service.strategy != "None" and not conditions.holds(stored, status.ROLLING_BACK)
    )
    return [
        clusters.adopt(work.service, site.host.view, made_from_this_spec=trusted and site is newest)
        for site in work.sites
        if not clusters.is_stamped(site.host.view)
    ]


def _record(work: Work, move: Move) -> list[Stage]:
    write = write_status(
        RAY_SERVICE, work.service.subject, status.build(work, move.roles), move.why, RAY_SERVICE.kind
    )
    return [move.rechecks, [write] if write else []]


def _follow_roles(work: Work, notes: Sequence[Action]) -> list[Stage]:
    service, observed, pending = work.service, work.observed, work.roles.pending.cluster
    tokens = [patch for site in work.sites[:1] for patch in clusters.keep_token(observed, site.host)]
    retirements = list(retirement.retire(work))
    changes: list[Action] = [*tokens, *_route(work), *retirements]
    for site in work.sites:
        changes += clusters.updates(service, site.host.view, is_current=work.is_current(site))
    if pending and work.pending is None and not tokens:
        changes.append(clusters.create(service, observed, pending, is_first=work.active is None))
    # From an old view, we would send requests to a retired cluster, delete its successor or, as a new
    # leader, send Ray a config that has since been replaced.
    doubt = changes or any(site.is_unknown for site in work.sites)
    confirm = [Recheck(RAY_SERVICE, service.subject.key, service.subject)] if doubt else []
    confirm += retirement.recheck_routes(work) if retirements else []
    return [confirm, [*changes, *notes]]


def _route(work: Work) -> list[Change]:
    """A patch that lands late must not turn the traffic back, so each needs the version that was seen."""
    changes = [] if succession.is_switch_held(work) else list(services.converge(work))
    return [replace(each, if_unchanged=True) if isinstance(each, Patch) else each for each in changes]
