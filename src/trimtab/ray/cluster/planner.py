"""From what is observed of one RayCluster to what should be done about it."""

from trimtab.model import companions, conditions
from trimtab.model.conditions import Cause
from trimtab.model.core import SERVICE
from trimtab.model.meta import Resource, View
from trimtab.model.observed import Observed
from trimtab.model.plan import Plan, write_status
from trimtab.model.validation import InvalidSpec
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER, is_ours
from trimtab.ray.cluster import casualties, head, stamps, status, suspension, updates, workers
from trimtab.ray.cluster.census import take_census
from trimtab.ray.cluster.features import FEATURES
from trimtab.ray.cluster.lineage import Lineage
from trimtab.ray.cluster.suspension import Phase
from trimtab.ray.cluster.teardown import plan_teardown
from trimtab.ray.cluster.validation import read_valid
from trimtab.ray.cluster.work import Work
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
        cause = Cause("InvalidSpec", f"{error}.", "Correct the spec; until then its pods are left alone.")
        warning = Cause("InvalidRayClusterSpec", cause.summary)
        return Plan(status=status.with_cause(observed, cause), urgent=True, warning=warning)

    census = take_census(cluster, observed)
    work = Work(cluster, observed, census, Lineage.of(subject), asks=census.asks)
    for verdict in census.verdicts.values():
        work.wake(verdict.wake_at)
    missing_apis = _plan_companions(work)
    for feature in FEATURES:
        feature.prepare(work)
    phase = suspension.phase_of(work)
    if phase is Phase.ACTIVE:
        _plan_pods(work)
    else:
        suspension.remove_all_pods(work, phase)
        head.close_succession(work)
    if settings.force_delete_lost_pods:
        casualties.force_out_lost(work)
    updates.report(work)

    stored, wanted = subject.stored_status(), status.build(work, phase)
    if phase is Phase.SUSPENDING and not conditions.holds(stored, suspension.SUSPENDING):
        work.intent += filter(None, [write_status(RAY_CLUSTER, subject, wanted)])
        work.succession.clear()
    urgent, provisional = status.is_urgent(stored, wanted), not stored and status.is_starting(wanted)
    return Plan(work.stages, wanted, urgent, work.asks, work.wake_at, missing_apis, provisional=provisional)


def _plan_pods(work: Work) -> None:
    head.keep_one_head(work)
    if updates.recreate(work):
        return
    updates.replace_broken_head(work)
    if work.head is None and head.close_succession(work) and not work.pods_must_wait:
        head.make_head(work)
    workers.plan_workers(work)
    stamps.adopt(work)


def _plan_companions(work: Work) -> list[Resource[View]]:
    """Returns the APIs that they need and the cluster lacks."""
    observed = work.observed
    wanted = [each for feature in FEATURES for each in feature.companions(work.cluster, observed)]
    work.companions += companions.converge(observed, RAY_CLUSTER, wanted)
    # A head's Service that was renamed in the spec stays: running workers still use its name.
    extras = [
        each for each in observed.owned(SERVICE) if each.metadata.labels.get(labels.NODE_TYPE) != labels.HEAD
    ]
    work.companions += companions.prune(extras, SERVICE, wanted)
    for feature in FEATURES:
        for resource in feature.pruned:
            work.companions += companions.prune(observed.owned(resource), resource, wanted)
    impossible = [each for each in wanted if each.resource in observed.unavailable]
    work.causes += (companions.missing_api(observed, each) for each in impossible)
    work.pods_must_wait = any(each.needed_by_pods for each in impossible)
    return [each.resource for each in impossible]
