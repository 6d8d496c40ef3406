"""The progress deadline: times the step that a trial is at, and fails the trial when that takes too long."""

from msgspec import structs

from trimtab.health import trial
from trimtab.health.trial import Stopwatch, Verdict
from trimtab.model.conditions import Cause
from trimtab.model.digest import fingerprint
from trimtab.ray.service import succession
from trimtab.ray.service.memory import Memory
from trimtab.ray.service.site import Site
from trimtab.ray.service.work import Work


def judge(work: Work) -> Memory:
    memory = structs.replace(work.memory, stopwatch=None, failure=work.failure)
    site, limit, role = work.pending, work.service.duration(trial.DEADLINE), work.roles.pending
    if site is None or not limit or work.is_trial_unwanted:
        return memory
    if site.is_unknown:
        return structs.replace(memory, stopwatch=work.memory.stopwatch)
    if (cause := succession.hindrance(work, site)) is None:
        return memory
    # A cluster without a status has yet to get its pods from us.
    running = bool(site.host.status) and not trial.is_in_line(cause, site.host.pods)
    step = fingerprint(site.name, site.remembered.digest, role.traffic)
    stopwatch = (work.memory.stopwatch or Stopwatch()).at(work.observed.now, step, running)
    deadline = stopwatch.reaches(limit)
    if deadline is None or _is_ours_to_do(work, site, cause) or not work.is_due(deadline):
        return structs.replace(memory, stopwatch=stopwatch)
    summary = f"The new cluster made no progress for {limit:g} s, and is given up. {cause.summary}"
    failure = Cause("ProgressDeadlineExceeded" if cause.transient else cause.reason, summary, cause.advice)
    return structs.replace(memory, failure=Verdict.on(work.service.subject, failure))


def _is_ours_to_do(work: Work, site: Site, cause: Cause) -> bool:
    """Nobody sent the config or labelled the head while the operator was away."""
    if cause.reason == "NoEndpoints":
        return not work.service.spec.exclude_head_pod_from_serve_svc and site.proxy_health() is not False
    return cause.reason == "Deploying" and not site.is_delivered
