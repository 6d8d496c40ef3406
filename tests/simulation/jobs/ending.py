"""The end of every history: each job ends, leaves nothing behind, and then all is at rest."""

from tests.simulation.ending import make_room, settles
from tests.simulation.jobs import steps
from tests.simulation.jobs.manifests import FINISHED, cluster_name_of, phase_of, status_of, tick_of
from tests.simulation.manifests import is_live
from tests.simulation.model.loop import now
from tests.simulation.model.storage import condition, is_owned_by, name_of, terminating
from tests.simulation.referee import BrokenPromise

RECOVERY = 420
"""Room for the longest outage, the longest delay of a write, and a job that then still has to run."""


async def jobs_end(world):
    world.mishaps.clear()
    await settles(world, shortfall, make_room)


async def schedule_goes_on_then_rests(world):
    world.traps.clear()
    steps.suspend_cron(False).take(world)
    since = now()

    def has_a_new_job():
        return any(tick_of(job) > since for job in world.storage.all("rayjobs"))

    await world.wait_until(has_a_new_job, RECOVERY + world.setup.period)
    if not has_a_new_job():
        raise BrokenPromise("converges", f"no tick since {since:.0f} has a job")
    steps.suspend_cron(True).take(world)
    world.mishaps.clear()
    await settles(world, lambda world: shortfall(world) or _too_much_history(world), make_room)


def shortfall(world):
    """How the world differs from the goal, or None."""
    jobs = world.storage.all("rayjobs")
    faults = (_of_the_job(world, job) for job in jobs)
    return next(filter(None, faults), None) or _left_running(world)


def _of_the_job(world, job):
    name, phase, spec = name_of(job), phase_of(job), job["spec"]
    if terminating(job):
        return f"the deletion of {name} has not finished"
    if phase not in (*FINISHED, *["Suspended"] * spec.get("suspend", False)):
        return f"{name} is {phase or 'New'}: {job.get('status', {}).get('message')}"
    if not world.setup.pruned and condition(job, "Ready")["status"] != str(phase == "Complete"):
        return f"{name} is {phase}, and Ready is {condition(job, 'Ready')}"
    kept = None if spec.get("shutdownAfterJobFinishes") else cluster_name_of(job)
    clusters = (name_of(each) for each in world.storage.all("rayclusters") if is_owned_by(each, job))
    left = [each for each in clusters if each != kept]
    return f"{name} is {phase}, and still has {left}" if left else None


def _left_running(world):
    """A machine that is cut off is out of anybody's reach, and Ray's silence is no cause to stop a run."""
    statuses = (status_of(each.object) for each in world.storage.log["rayjobs"])
    unheard = {
        each.get("jobId") for each in statuses if each.get("reason") == "JobStatusCheckTimeoutExceeded"
    }
    for run in world.job_api.runs:
        head = run.session.head
        if run.goes_on and run.submission_id not in unheard and head.machine.reports and is_live(head.pod):
            return f"{run.submission_id} runs on"
    return None


def _too_much_history(world):
    phases, kept = list(map(phase_of, world.storage.all("rayjobs"))), world.setup.kept
    excess = kept is not None and any(phases.count(phase) > kept for phase in FINISHED)
    return f"the history has {phases}" if excess else None
