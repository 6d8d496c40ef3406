"""From what is observed of one RayCluster to what should be done about it."""

from functools import partial

from trimtab.model.core import SERVICE
from trimtab.model.meta import Resource, View
from trimtab.model.pod import POD
from trimtab.model.validation import InvalidSpec
from trimtab.planning import conditions, dependents
from trimtab.planning.cause import Cause
from trimtab.planning.kind import Kind, Watch
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Plan, write_status
from trimtab.planning.reasons import Reason
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER, is_ours
from trimtab.ray.cluster import status, suspension, updates
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.features import FEATURES
from trimtab.ray.cluster.head import one_head
from trimtab.ray.cluster.head.lineage import Lineage
from trimtab.ray.cluster.inventory import take_inventory
from trimtab.ray.cluster.pods import dead_pods, stamps
from trimtab.ray.cluster.suspension import Phase
from trimtab.ray.cluster.teardown import plan_teardown
from trimtab.ray.cluster.validation import read_valid
from trimtab.ray.cluster.workers import groups
from trimtab.ray.settings import Settings


def plan(observed: Observed, settings: Settings) -> Plan:
    subject = observed.subject
    if not is_ours(subject):
        return Plan()
    if subject.terminating:
        return plan_teardown(observed, settings)
    try:
        cluster = read_valid(subject, settings)
    except InvalidSpec as error:
        cause = Cause(
            Reason.INVALID_SPEC, f"{error}.", "Correct the spec; until then its pods are left alone."
        )
        warning = Cause(Reason.INVALID_RAY_CLUSTER_SPEC, cause.summary)
        return Plan(status=status.with_cause(observed, cause), urgent=True, warning=warning)

    inventory = take_inventory(cluster, observed)
    ctx = ClusterContext(cluster, observed, inventory, Lineage.of(subject), requests=inventory.requests)
    for verdict in inventory.verdicts.values():
        ctx.wake(verdict.wake_at)
    missing_apis = _plan_companions(ctx)
    for feature in FEATURES:
        feature.prepare(ctx)
    phase = suspension.phase_of(ctx)
    if phase is Phase.ACTIVE:
        _plan_pods(ctx)
    else:
        suspension.remove_all_pods(ctx, phase)
        one_head.close_succession(ctx)
    if settings.force_delete_lost_pods:
        dead_pods.force_out_lost(ctx)
    updates.report(ctx)

    stored, wanted = subject.stored_status(), status.build(ctx, phase)
    if phase is Phase.SUSPENDING and not conditions.holds(stored, suspension.SUSPENDING):
        ctx.intent += filter(None, [write_status(RAY_CLUSTER, subject, wanted)])
        ctx.succession.clear()
    urgent, provisional = status.is_urgent(stored, wanted), not stored and status.is_starting(wanted)
    return Plan(ctx.stages, wanted, urgent, ctx.requests, ctx.wake_at, missing_apis, provisional=provisional)


def _plan_pods(ctx: ClusterContext) -> None:
    one_head.keep_one_head(ctx)
    if updates.recreate(ctx):
        return
    updates.replace_broken_head(ctx)
    if ctx.head is None and one_head.close_succession(ctx) and not ctx.pods_must_wait:
        one_head.make_head(ctx)
    groups.plan_workers(ctx)
    stamps.adopt(ctx)


def _plan_companions(ctx: ClusterContext) -> list[Resource[View]]:
    """Returns the APIs that they need and the cluster lacks."""
    observed = ctx.observed
    wanted = [each for feature in FEATURES for each in feature.dependents(ctx.cluster, observed)]
    ctx.dependents += dependents.converge(observed, RAY_CLUSTER, wanted)
    # A head's Service that was renamed in the spec stays: running workers still use its name.
    extras = [
        each for each in observed.owned(SERVICE) if each.metadata.labels.get(labels.NODE_TYPE) != labels.HEAD
    ]
    ctx.dependents += dependents.prune(extras, SERVICE, wanted)
    for feature in FEATURES:
        for resource in feature.pruned:
            ctx.dependents += dependents.prune(observed.owned(resource), resource, wanted)
    impossible = [each for each in wanted if each.resource in observed.unavailable]
    ctx.causes += (dependents.missing_api(observed, each) for each in impossible)
    ctx.pods_must_wait = any(each.needed_by_pods for each in impossible)
    return [each.resource for each in impossible]


def ray_cluster_kind(settings: Settings) -> Kind:
    pods = Watch(POD, labels.CLUSTER, label_names_parent=True)
    watches = [pods, *(watch for feature in FEATURES for watch in feature.watches)]
    return Kind(RAY_CLUSTER, watches, partial(plan, settings=settings))
