"""Each function here takes one of the service's safeguards out, so that tests can show that it is missed."""

from dataclasses import replace

from msgspec import structs

from tests.simulation.safeguards import always, drop_planned_rechecks, wrap
from trimtab.health.trial import TrialFailure
from trimtab.planning.plan import Patch
from trimtab.planning.reasons import Reason
from trimtab.ray.service import clusters, planner, retirement, roles, upgrade
from trimtab.ray.service.serve_cluster import ServeCluster


def recheck_of_the_service(patch):
    drop_planned_rechecks(patch, planner, "RayService")


def recheck_of_the_routes(patch):
    patch(retirement, "recheck_routes", always([]))


def version_in_each_patch_of_a_route(patch):
    def route(original, ctx):
        return [
            replace(each, if_unchanged=False) if isinstance(each, Patch) else each for each in original(ctx)
        ]

    wrap(patch, planner, "_route", route)


def holding_the_switch(patch):
    patch(upgrade, "is_switch_held", always(False))


def clearing_the_digest_before_a_send(patch):
    def deploy_calls(original, cluster):
        """Sends at once, and leaves the old digest stored until Ray has accepted the new config."""
        if not cluster.is_delivered:
            uncleared = cluster.delivered
            cluster.delivered = structs.replace(uncleared, digest="")
            if not cluster.next_delivery.digest:
                cluster.next_delivery = uncleared
        return original(cluster)

    wrap(patch, ServeCluster, "deploy_calls", deploy_calls)


def waiting_for_a_report_newer_than_the_delivery(patch):
    def report_after(original, cluster, moment):
        return cluster.report if moment == cluster.delivered.at else original(cluster, moment)

    wrap(patch, ServeCluster, "_report_after", report_after)


def waiting_for_the_routes(patch):
    patch(retirement, "_is_routed_to", always(False))


def waiting_for_requests_in_flight(patch):
    patch(retirement, "_is_drained", always(True))


def _ignore_in_the_pace(patch, limit):
    def next_step(original, gaining, losing, pace, now):
        return original(gaining, losing, structs.replace(pace, **{limit: 100}), now)

    wrap(patch, roles, "next_step", next_step)


def limiting_each_step_of_traffic(patch):
    _ignore_in_the_pace(patch, "step_size_percent")


def limiting_the_surge(patch):
    _ignore_in_the_pace(patch, "max_surge_percent")


def keeping_the_reason_past_the_deadline(patch):
    def on(original, subject, cause):
        return original(subject, replace(cause, reason=Reason.PROGRESS_DEADLINE_EXCEEDED))

    wrap(patch, TrialFailure, "on", on)


def keeping_the_token(patch):
    patch(clusters, "keep_token", always(()))
