"""The progress deadline: times the step that a trial is at, and fails the trial when that takes too long."""

from msgspec import structs

from trimtab.health import trial
from trimtab.health.trial import Stopwatch, TrialFailure
from trimtab.model.digest import fingerprint
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason
from trimtab.ray.service import upgrade
from trimtab.ray.service.context import ServiceContext
from trimtab.ray.service.serve_cluster import ServeCluster
from trimtab.ray.service.state import Memory


def judge(ctx: ServiceContext) -> Memory:
    memory = structs.replace(ctx.memory, stopwatch=None, failure=ctx.failure)
    site, limit, role = ctx.pending, ctx.service.duration(trial.PROGRESS_DEADLINE.key), ctx.roles.pending
    if site is None or not limit or ctx.is_trial_unwanted:
        return memory
    if site.is_unknown:
        return structs.replace(memory, stopwatch=ctx.memory.stopwatch)
    if (cause := upgrade.hindrance(ctx, site)) is None:
        return memory
    # A cluster without a status has yet to get its pods from us.
    running = bool(site.host.status) and not trial.is_in_line(cause, site.host.pods)
    step = fingerprint(site.name, site.remembered.digest, role.traffic)
    stopwatch = (ctx.memory.stopwatch or Stopwatch()).at(ctx.observed.now, step, running)
    deadline = stopwatch.reaches(limit)
    if deadline is None or _is_ours_to_do(ctx, site, cause) or not ctx.wait_until(deadline):
        return structs.replace(memory, stopwatch=stopwatch)
    summary = f"The new cluster made no progress for {limit:g} s, and is given up. {cause.summary}"
    failure = Cause(
        Reason.PROGRESS_DEADLINE_EXCEEDED if cause.transient else cause.reason, summary, cause.advice
    )
    return structs.replace(memory, failure=TrialFailure.on(ctx.service.subject, failure))


def _is_ours_to_do(ctx: ServiceContext, site: ServeCluster, cause: Cause) -> bool:
    """Nobody sent the config or labelled the head while the operator was away."""
    if cause.reason == Reason.NO_ENDPOINTS:
        return not ctx.service.spec.exclude_head_pod_from_serve_svc and site.proxy_health() is not False
    return cause.reason == Reason.DEPLOYING and not site.is_delivered
