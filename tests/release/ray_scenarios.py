"""Ray objects in the middle of their work."""

from functools import partial

from tests.release.scenario import Scenario
from tests.release.worlds import until
from tests.simulation.jobs.manifests import (
    CRON,
    HTTP,
    JOB,
    MODES,
    CronSetup,
    JobSetup,
    moment,
    phase_of,
    ray_cron_job,
    status_of,
    tick_of,
)
from tests.simulation.jobs.world import JobWorld
from tests.simulation.manifests import (
    NAME,
    NAMESPACE,
    image_of,
    is_draining,
    is_head,
    ray_cluster,
    worker_group,
)
from tests.simulation.model.apiserver import merged
from tests.simulation.model.loop import now
from tests.simulation.model.storage import annotations_of, condition, is_ready, key_of, name_of, uid_of
from tests.simulation.services.manifests import (
    ACTIVE,
    FAILING,
    PENDING,
    SERVICE,
    ServiceSetup,
    cluster_config,
    holder_of,
    serve_config,
)
from tests.simulation.services.routing import traffic
from tests.simulation.services.serve import IMPORT_ERROR
from tests.simulation.services.world import ServiceWorld
from tests.simulation.world import Setup, World

MIRRORED = "mirror/ray:2.55.0"
MISSING_MODULE = "No module named 'torch'"


def head_of(world):
    (head,) = filter(is_head, world.live_pods())
    return head


def workers_of(world):
    return [pod for pod in world.live_pods() if not is_head(pod)]


def container_of(world, pod):
    return world.kubelets.containers[uid_of(pod)]


def edit(world, plural, name, **changes):
    world.stage += " and an edit"
    world.server.patch(plural, NAMESPACE, name, changes)


async def start_cluster(world, annotations=None, workers=2, **spec):
    changes = {"metadata": {"annotations": annotations}, "spec": spec}
    world.server.create("rayclusters", merged(ray_cluster(a=workers), changes))
    await world.wait(30)
    assert is_ready(world.cluster)


# RayCluster.


async def replace_head(world):
    world.server.delete("pods", *key_of(head_of(world)))
    await world.wait(90)
    assert is_ready(world.cluster)


async def have_second_head(world):
    await start_cluster(world, {"trimtab/protect-head": "true"}, upgradeStrategy={"type": "Recreate"})
    await replace_head(world)


async def rest_then_replace_head(world):
    pods = world.live_pods()
    await world.wait(120)
    assert world.live_pods() == pods
    await replace_head(world)


async def begin_drain(world):
    await start_cluster(world)
    for pod in workers_of(world):
        container_of(world, pod).busy_until = 1000
    edit(world, "rayclusters", NAME, spec=ray_cluster(a=1)["spec"])
    await world.wait(100)


async def end_drain_at_its_deadline(world):
    (draining,) = filter(is_draining, workers_of(world))
    await until(world, lambda: len(workers_of(world)) == 1)
    assert 330 <= now() <= 335, "the drain began at 30 s, and may take 300"
    assert uid_of(draining) not in map(uid_of, workers_of(world))


async def begin_rolling_update(world):
    await start_cluster(world, {"trimtab/update-strategy": "Rolling"}, workers=3)
    for pod in workers_of(world):
        container_of(world, pod).busy_until = 100
    # With the tag unchanged, only the stamps tell which pods are outdated.
    groups = [worker_group("a", 3, {"spec": {"containers": [{"name": "ray", "image": MIRRORED}]}})]
    edit(world, "rayclusters", NAME, spec={"workerGroupSpecs": groups})
    await world.wait(20)


async def end_rolling_update(world):
    await world.wait(120)
    assert list(map(image_of, workers_of(world))) == [MIRRORED] * 3
    assert condition(world.cluster, "PodsUpToDate")["status"] == "True"


async def lose_head_without_trace(world):
    """It goes before the new operator's first look, so only the release's record tells of it."""
    old = head_of(world)
    world.nodes.set(container_of(world, old).machine, cable=False)
    world.server.delete("pods", *key_of(old), grace=0)
    await until(world, lambda: any(map(is_head, world.live_pods())))
    assert uid_of(old) in annotations_of(head_of(world))["trimtab/predecessors"]
    await world.wait(30)


def crash(world, restarts, log):
    head = head_of(world)
    container = {
        "name": "ray",
        "ready": False,
        "restartCount": restarts,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}},
    }
    unready = [condition(head, "Ready") | {"status": "False"}]
    status = {"holdStatus": True, "containerStatuses": [container], "conditions": unready}
    world.server.logs[uid_of(head)] = log
    world.storage.put("pods", merged(head, {"status": status}))


async def begin_crash_loop(world):
    """Only the first crash logs its cause, which from then on is in the Ready message alone."""
    await start_cluster(world, workers=1)
    crash(world, 3, f"ModuleNotFoundError: {MISSING_MODULE}\n")
    await world.wait(20)
    crash(world, 4, "starting\n")
    await world.wait(20)


async def keep_cause_until_mended(world):
    """An error that only follows from the first one must not take its place."""
    crash(world, 5, "Some Ray subprocesses exited unexpectedly\n")
    await world.wait(60)
    assert condition(world.cluster, "Ready")["reason"] == "CrashLoop"
    assert MISSING_MODULE in condition(world.cluster, "Ready")["message"]
    world.storage.put("pods", merged(head_of(world), {"status": {"holdStatus": None}}))
    await until(world, lambda: is_ready(world.cluster))


# RayJob and RayCronJob.


async def begin_job(world):
    world.create_job()
    await until(world, lambda: status_of(world.job).get("jobStatus") == "RUNNING")
    await world.wait(10)


async def complete_job(world):
    await until(world, lambda: phase_of(world.job) == "Complete")
    await world.wait(20)
    assert [run.status for run in world.job_api.runs] == ["SUCCEEDED"]
    assert (status_of(world.job)["succeeded"], status_of(world.job)["failed"]) == (1, 0)
    assert world.storage.all("rayclusters") == []


async def submit_job(world):
    """Ray has the job, and the status does not say so yet."""
    world.create_job()
    await world.wait_until(lambda: world.job_api.runs, 60)
    assert "jobStatus" not in status_of(world.job)


async def lose_job(world):
    """A restarted Ray would accept the job again. Only the release's record of the attempt forbids that."""
    world.kubelets.crash(container_of(world, head_of(world)))
    await world.wait(60)
    assert (phase_of(world.job), len(world.job_api.runs)) == ("Failed", 1)


async def suspend_job(world):
    await begin_job(world)
    edit(world, "rayjobs", JOB, spec={"suspend": True})
    await world.wait(30)


async def begin_schedule(world):
    world.server.create("raycronjobs", ray_cron_job(world.setup))
    await world.wait(140)


async def continue_schedule(world):
    await world.wait(50)
    edit(world, "raycronjobs", CRON, spec={"suspend": True})
    await world.wait(60)
    assert list(map(tick_of, world.storage.all("rayjobs"))) == [60, 120, 180]
    assert [run.status for run in world.job_api.runs] == ["SUCCEEDED"] * 3


# RayService.


async def start_service(world):
    world.create_service()
    await world.wait(40)
    assert is_ready(world.service)


async def keep_serving(world):
    world.calls.clear()
    await world.wait(120)
    assert is_ready(world.service)
    assert world.calls == [], "Serve has this config already"


async def begin_upgrade(world, reached, version="v2"):
    await start_service(world)
    spec = {"rayClusterConfig": cluster_config(world.setup, "-py311"), "serveConfigV2": serve_config(version)}
    edit(world, "rayservices", SERVICE, spec=spec)
    await until(world, lambda: reached(world))


def is_deploying(world):
    return holder_of(world.service, PENDING) and world.serve_in(holder_of(world.service, PENDING))


def is_half_way(world):
    return 50 in traffic(world.storage).values()


def is_retiring(world):
    due = (annotations_of(each).get("trimtab/delete-after") for each in world.storage.all("rayclusters"))
    return any(each and moment(each) - now() < 5 for each in due)


def has_given_up(world):
    return now() > 120 and not holder_of(world.service, PENDING)


async def end_upgrade(world):
    (new,) = (name_of(each) for each in world.storage.all("rayclusters") if "-py311" in str(each["spec"]))
    await until(world, lambda: len(world.storage.all("rayclusters")) == 1)
    await world.wait(20)
    assert (holder_of(world.service, ACTIVE), traffic(world.storage)) == (new, {new: 100})
    assert world.serve_in(new).versions["back"] == "v2"
    assert condition(world.service, "UpToDate")["status"] == "True"


async def delete_old_cluster_on_time(world):
    await until(world, lambda: len(world.storage.all("rayclusters")) == 1, patience=15)
    await end_upgrade(world)


async def keep_failure(world):
    await world.wait(60)
    assert len(world.storage.all("rayclusters")) == 1
    assert IMPORT_ERROR in condition(world.service, "UpToDate")["message"]
    assert is_ready(world.service)


async def suspend_service(world):
    await start_service(world)
    for suspend in (True, False):
        edit(world, "rayservices", SERVICE, spec={"suspend": suspend})
        await world.wait(40)


def _cluster(begin, finish):
    return Scenario(World, Setup(), begin, finish)


def _job(begin, finish=None, **setup):
    return Scenario(JobWorld, JobSetup(entrypoint="work 40 0", **setup), begin, finish)


def _upgrade(reached, finish=end_upgrade, version="v2", **setup):
    begin = partial(begin_upgrade, reached=reached, version=version)
    return Scenario(ServiceWorld, ServiceSetup(**setup), begin, finish)


_WITH_REDIS = partial(start_cluster, workers=0, gcsFaultToleranceOptions={"redisAddress": "redis:6379"})

SCENARIOS = {
    "cluster-with-second-head": _cluster(have_second_head, rest_then_replace_head),
    "cluster-draining": _cluster(begin_drain, end_drain_at_its_deadline),
    "cluster-rolling-update": _cluster(begin_rolling_update, end_rolling_update),
    "cluster-fault-tolerant": _cluster(_WITH_REDIS, lose_head_without_trace),
    "cluster-crash-loop": _cluster(begin_crash_loop, keep_cause_until_mended),
    **{f"job-{mode}": _job(begin_job, complete_job, mode=mode, workers=1) for mode in MODES},
    "job-just-submitted": _job(submit_job, lose_job, mode=HTTP),
    "job-suspended": _job(suspend_job),
    "cron-job": Scenario(
        JobWorld,
        CronSetup(entrypoint="work 30 0", shared_cluster=False),
        begin_schedule,
        continue_schedule,
    ),
    "service-serving": Scenario(ServiceWorld, ServiceSetup(), start_service, keep_serving),
    "service-new-cluster": _upgrade(is_deploying, deadline=300),
    "service-incremental": _upgrade(is_half_way, surge=50),
    "service-retiring": _upgrade(is_retiring, delete_old_cluster_on_time),
    "service-failed-upgrade": _upgrade(has_given_up, keep_failure, FAILING, deadline=30),
    "service-suspended": Scenario(ServiceWorld, ServiceSetup(), suspend_service),
}
