"""What can happen to a job, beyond what `simulation/steps.py` does to its cluster and to the operator."""

from tests.simulation.jobs.manifests import FINISHED, SUBMITTER, phase_of, status_of
from tests.simulation.model.flaky_network import Mishap
from tests.simulation.model.storage import annotations_of, key_of, terminating, uid_of
from tests.simulation.step import Family, StepMaker
from tests.simulation.steps import FLAG, OUTAGE, PROCESS, hold_watch, one_of, pods_at

changes, hazards = Family(), Family()

MILESTONES = {
    "a cluster": lambda world, job: world.cluster is not None,
    "a head": lambda world, job: world.listening_head(job) is not None,
    "Running": lambda world, job: phase_of(job) == "Running",
    "a record": lambda world, job: phase_of(job) == "Running" and "trimtab/attempt" in annotations_of(job),
    "a submitter": lambda world, job: bool(_submitters(world)),
    "a run": lambda world, job: bool(world.runs_of(job)),
    "Ray's word": lambda world, job: "jobStatus" in status_of(job),
    "an end": lambda world, job: phase_of(job) in (*FINISHED, "Retrying", "Suspended"),
}


@StepMaker
def wait_for(world, milestone):
    """Most races last a moment, which a wait of some length would hardly ever hit."""
    return world.wait_until(lambda: not world.job or MILESTONES[milestone](world, world.job), patience=60)


# The user.


@changes.step(FLAG, weight=2)
def suspend_job(world, suspended):
    if world.job and world.job["spec"].get("shutdownAfterJobFinishes"):
        world.server.patch("rayjobs", *key_of(world.job), {"spec": {"suspend": suspended}})


@changes.step(FLAG)
def delete_job(world, foreground):
    if world.job and not terminating(world.job):
        world.server.delete("rayjobs", *key_of(world.job), foreground=foreground)


@changes.step()
def delete_its_cluster(world):
    if world.cluster and not world.setup.selects_a_cluster:
        world.server.delete("rayclusters", *key_of(world.cluster))


@StepMaker
def delete_its_head_service(world):
    namespace, name = key_of(world.job)
    world.server.delete("services", namespace, f"{name}-head-svc")


@StepMaker
def suspend_cron(world, suspended):
    world.server.patch("raycronjobs", *key_of(world.cron), {"spec": {"suspend": suspended}})


# Ray and the submitter fail.


@changes.step(weight=2)
def restart_ray(world):
    """In the head's container."""
    for pod in pods_at(world, 0):
        if container := world.kubelets.containers.get(uid_of(pod)):
            world.kubelets.crash(container)


def _submitters(world):
    pods = (each for each in world.kubelets.containers.values() if SUBMITTER in each.programs)
    return [each for each in pods if each.programs[SUBMITTER].exit_code is None]


@changes.step(weight=2)
def kill_submitter(world):
    for container in _submitters(world):
        container.programs[SUBMITTER].kill()


@changes.step()
def cut_submitters_cable(world):
    for container in _submitters(world):
        world.nodes.set(container.machine, cable=False)


@changes.step()
def delete_submitter_job(world):
    for job in world.storage.all("jobs"):
        world.server.delete("jobs", *key_of(job))


# The way to Ray, or to the API server, fails.


@hazards.step(one_of(0, 0, 2, 8), weight=3)
def lose_rays_reply(world, acts_after):
    """To the next submission or stop, whoever sends it."""
    world.mishaps.append(Mishap(acts_after))


@hazards.step(PROCESS, one_of("rayjobs", "rayjobs", "jobs"), OUTAGE, weight=3)
def hold_job_watch(world, which, plural, seconds):
    hold_watch(which, plural, seconds).take(world)
