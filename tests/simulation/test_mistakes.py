"""A mistake in a cluster's manifest stops no healing, also across restarts and under KubeRay's CRD."""

from copy import deepcopy

import pytest

from tests.simulation import steps
from tests.simulation.ending import shortfall
from tests.simulation.jobs.manifests import JobSetup, ray_job
from tests.simulation.jobs.world import JobWorld
from tests.simulation.manifests import NAME, NAMESPACE, is_head
from tests.simulation.model.apiserver import Refusal
from tests.simulation.model.loop import now
from tests.simulation.model.storage import condition, is_ready, uid_of
from tests.simulation.referee import Referee
from tests.simulation.stories import ready_cluster, requests, story
from tests.simulation.world import Setup, running


def warnings(world):
    reasons = (each["reason"] for each in world.storage.all("events") if each["type"] == "Warning")
    return [each for each in reasons if each.startswith("Invalid")]


async def rests(world):
    since = now()
    await world.wait(300)
    return requests(world, "PATCH", "rayclusters", since) == []


@pytest.mark.parametrize("dropped", [[], ["causes", "lastValidSpec"]], ids=["our CRD", "KubeRay's CRD"])
@story
async def test_an_invalid_edit_while_no_operator_runs_stops_no_healing(dropped):
    async with running(Setup(), referee=Referee) as world:
        world.server.pruned = {"rayclusters": dropped}
        world.create_cluster()
        await world.wait(30)
        own_writes = [each for each in requests(world, "PATCH", "rayclusters") if not each.route.subresource]
        assert len(own_writes) == (1 if dropped else 0)

        world.restart(world.processes[0], 20)
        world.server.patch("rayclusters", NAMESPACE, NAME, {"spec": {"rayVersion": ["2.55.0"]}})
        before = set(map(uid_of, world.live_pods()))
        await world.wait(60)
        assert set(map(uid_of, world.live_pods())) == before

        for fault in (steps.cut_cable(1), steps.fail_pod(2), steps.delete_head(False)):
            fault.take(world)
            await world.wait(150)
            pods = world.live_pods()
            assert (len(pods), sum(map(is_head, pods)), all(map(is_ready, pods))) == (3, 1, True)
            assert set(map(uid_of, pods)) != before
            before = set(map(uid_of, pods))
        assert condition(world.cluster, "Ready")["reason"] == "InvalidSpec"
        assert condition(world.cluster, "LastValidSpecReady")["status"] == "True"
        assert (await rests(world), warnings(world)) == (True, ["InvalidRayClusterSpec"])

        world.server.patch("rayclusters", NAMESPACE, NAME, {"spec": {"rayVersion": "2.55.0"}})
        await world.wait(10)
        assert (shortfall(world), set(map(uid_of, world.live_pods()))) == (None, before)


def mount_data(world, with_volume):
    """Edits every template. Without the volume, only the API server objects."""
    spec = deepcopy(world.cluster["spec"])
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        pod["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        pod["volumes"] = [{"name": "data", "emptyDir": {}}] if with_volume else []
    world.server.patch("rayclusters", NAMESPACE, NAME, {"spec": spec})


RECREATE = {"spec": {"upgradeStrategy": {"type": "Recreate"}}}
ROLLING = {"metadata": {"annotations": {"trimtab/update-strategy": "Rolling"}}}


@pytest.mark.parametrize(
    ("strategy", "dropped", "kept"),
    [(RECREATE, [], 0), (ROLLING, ["causes", "lastValidSpec"], 1)],
    ids=["Recreate, our CRD", "Rolling, KubeRay's CRD"],
)
@story
async def test_a_template_that_the_api_server_refuses_removes_nothing_and_stops_no_healing(
    strategy, dropped, kept
):
    async with running(Setup(), referee=Referee) as world:
        world.server.pruned = {"rayclusters": dropped}
        world.create_cluster()
        world.server.patch("rayclusters", NAMESPACE, NAME, strategy)
        await world.wait(30)
        assert requests(world, "POST", "pods", dry_run=True) == []
        before = set(map(uid_of, world.live_pods()))
        mount_data(world, with_volume=False)
        await world.wait(30)
        world.restart(world.processes[0], 1)
        await world.wait(60)
        assert set(map(uid_of, world.live_pods())) == before

        for fault in (steps.fail_pod(2), steps.delete_head(False)):
            fault.take(world)
            await world.wait(90)
            pods = world.live_pods()
            assert (len(pods), sum(map(is_head, pods)), all(map(is_ready, pods))) == (3, 1, True)
            assert set(map(uid_of, pods)) != before
            before = set(map(uid_of, pods))
        assert 'volumeMounts[0].name: Not found: "data"' in condition(world.cluster, "Ready")["message"]
        assert (await rests(world), warnings(world)) == (True, ["InvalidRayClusterSpec"])
        assert len(requests(world, "POST", "pods", dry_run=True)) == 4  # Two groups, and two processes.

        mount_data(world, with_volume=True)
        await world.wait(120)
        assert (shortfall(world), len(before & set(map(uid_of, world.live_pods())))) == (None, kept)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (400, 'admission webhook "policy" denied the request: Pod "a" is invalid: no'),
        (422, "pods \"a\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"),
        (500, 'Internal error occurred: failed calling webhook "policy": connection refused'),
    ],
)
@story
async def test_admission_makes_no_spec_invalid_and_recreate_waits_for_it(code, message):
    def refuse(plural, _):
        if plural == "pods":
            raise Refusal(code, "", message)

    async with running(Setup(), referee=Referee) as world:
        world.create_cluster()
        world.server.patch("rayclusters", NAMESPACE, NAME, RECREATE)
        await world.wait(30)
        before = set(map(uid_of, world.live_pods()))
        world.server.admission.append(refuse)
        mount_data(world, with_volume=True)
        await world.wait(200)
        assert (set(map(uid_of, world.live_pods())), warnings(world)) == (before, [])
        assert condition(world.cluster, "Ready")["status"] == "True"
        assert message in condition(world.cluster, "PodsUpToDate")["message"]
        assert await rests(world)

        world.server.admission.remove(refuse)
        await world.wait(180)
        assert (shortfall(world), before & set(map(uid_of, world.live_pods()))) == (None, set())


@pytest.mark.parametrize("dropped", [[], ["causes"]])
@story
async def test_a_mistaken_annotation_gives_one_warning_and_stops_no_healing(dropped):
    def annotate(text):
        marks = {"trimtab/drain-timeout": text}
        world.server.patch("rayclusters", NAMESPACE, NAME, {"metadata": {"annotations": marks}})

    async with ready_cluster(Setup()) as world:
        world.server.pruned = {"rayclusters": dropped}
        annotate("5min")
        await world.wait(10)
        world.restart(world.processes[0], 1)
        steps.delete_head(False).take(world)
        await world.wait(120)
        assert (shortfall(world), condition(world.cluster, "InvalidAnnotation")["status"]) == (None, "True")
        assert (await rests(world), warnings(world)) == (True, ["InvalidAnnotation"])

        annotate("5m")
        await world.wait(10)
        assert not condition(world.cluster, "InvalidAnnotation")


@pytest.mark.parametrize("pruned", [False, True], ids=["our CRD", "KubeRay's CRD"])
@story
async def test_a_job_with_a_mistaken_annotation_completes_with_one_warning(pruned):
    setup = JobSetup(pruned=pruned, entrypoint="work 60 0")
    async with running(setup, JobWorld) as world:
        world.server.pruned = {"rayjobs": ["conditions", "causes"] if pruned else []}
        manifest = ray_job(setup)
        manifest["metadata"]["annotations"] = {"trimtab/protect-head": "yes"}
        world.server.create("rayjobs", manifest)
        await world.wait(300)
        (job,) = world.storage.all("rayjobs")
        about_it = (
            each for each in world.storage.all("events") if each["involvedObject"]["kind"] == "RayJob"
        )
        assert [each["reason"] for each in about_it].count("InvalidAnnotation") == 1
        assert job["status"]["jobDeploymentStatus"] == "Complete"
