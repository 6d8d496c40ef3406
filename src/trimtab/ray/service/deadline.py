"""The progress deadline: times the step that a trial is at, and fails the trial when that takes too long."""

from msgspec import structs

from trimtab.health import trial
from trimtab.health.trial import Stopwatch, TrialFailure
from trimtab.model.digest import fingerprint
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.ray.api.cluster import RayClusterStatus
from trimtab.ray.service import upgrade
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.serve_cluster import ServeCluster
from trimtab.ray.service.state import ServiceState


def check(ctx: ServiceContext) -> ServiceState:
    """The state to store next, with the trial's timer or its failure."""
    state = structs.replace(ctx.state, stopwatch=None, failure=ctx.failure)
    cluster, limit, role = ctx.pending, trial.PROGRESS_DEADLINE.read(ctx.subject), ctx.roles.pending
    if cluster is None or not limit or ctx.is_trial_unwanted:
        return state
    if cluster.awaits_first_report:
        return structs.replace(state, stopwatch=ctx.state.stopwatch)
    if (cause := upgrade.blocker(ctx, cluster)) is None:
        return state
    # A cluster without a status has yet to get its pods from us.
    running = cluster.status != RayClusterStatus() and not trial.is_in_line(cause, cluster.pods)
    step = fingerprint(cluster.name, cluster.delivered.digest, role.traffic)
    stopwatch = (ctx.state.stopwatch or Stopwatch()).at(ctx.now, step, running)
    deadline = stopwatch.reaches(limit)
    if deadline is None or _waits_for_us(ctx, cluster, cause) or not ctx.wait_until(deadline):
        return structs.replace(state, stopwatch=stopwatch)
    summary = f"The new cluster made no progress for {limit:g} s, and is given up. {cause.summary}"
    reason = Reason.PROGRESS_DEADLINE_EXCEEDED if cause.transient else cause.reason
    return structs.replace(state, failure=TrialFailure.on(ctx.subject, Cause(reason, summary, cause.advice)))


def _waits_for_us(ctx: ServiceContext, cluster: ServeCluster, cause: Cause) -> bool:
    """Whether the trial only waits for us to send the config or label the head, as after our own outage."""
    if cause.reason == Reason.NO_ENDPOINTS:
        return not ctx.service.spec.exclude_head_pod_from_serve_svc and cluster.is_proxy_healthy is not False
    return cause.reason == Reason.DEPLOYING and not cluster.is_delivered
