"""Suspension, the initializing timeout and deletion."""

import pytest

from tests.unit.ray.harness import actions, deleted
from tests.unit.ray.service.scene import Serve, incremental, serve_config, serving, starting
from trimtab.model.core import SECRET
from trimtab.model.meta import timestamp
from trimtab.planning.conditions import holds
from trimtab.ray.service.shutdown import FINALIZER

TIMEOUT = {"ray.io/initializing-timeout": "5m"}


def test_suspension_leaves_only_the_token_and_resuming_starts_afresh():
    scene = serving(**incremental()).upgrade().edit(suspend=True).settle()
    assert (scene.hosts, [resource for resource, left in scene.children.items() if left]) == ({}, [SECRET])
    assert holds(scene.status, "Suspended") and not holds(scene.status, "Suspending")
    assert (scene.reason("Ready"), scene.roles.clusters) == ("SuspendComplete", [])
    scene.edit(suspend=False).settle()
    assert (scene.reason(), scene.reason("Suspended")) == ("UpToDate", "RayServiceResumed")
    assert [scene.active.spec["authOptions"]["secretName"]] == list(scene.children[SECRET])


def test_suspension_is_recorded_first_and_runs_to_its_end():
    scene = serving().edit(suspend=True)
    (intent,) = actions(scene.plan())
    scene.service["status"] = {"conditions": intent.changes["status"]["conditions"]}
    assert set(deleted(scene.edit(suspend=False).plan())) == {*scene.hosts, *scene.services}


def test_a_start_that_times_out_fails_for_good_with_its_cause():
    scene = starting(Serve("DEPLOY_FAILED", "No module named 'shop'"), annotations=TIMEOUT)
    assert scene.settle(after=299).hosts
    assert (scene.settle(after=2).hosts, scene.reason("Ready")) == ({}, "InitializingTimeout")
    scene.edit(serveConfigV2=serve_config("v2")).annotate({"trimtab/retry": "1"}).settle()
    assert (scene.hosts, scene.reason("Ready")) == ({}, "InitializingTimeout")
    assert "No module named 'shop'" in scene.message("Ready")


def test_the_timeout_spares_a_service_that_has_served():
    scene = serving().annotate(TIMEOUT)
    scene.hosts, scene.next_serve = {}, Serve("DEPLOYING")
    assert scene.settle().settle(after=3600).pending
    assert scene.reason("Ready") == "ZeroServeEndpoints"


def test_the_timeout_counts_from_the_resumption():
    scene = serving().annotate(TIMEOUT).edit(suspend=True).settle()
    scene.next_serve = Serve("DEPLOYING")
    assert scene.edit(suspend=False).settle(after=3600).settle(after=299).pending
    assert scene.settle(after=2).reason("Ready") == "InitializingTimeout"


@pytest.mark.parametrize(
    ("others", "age", "clusters_left"), [([], 0, 0), (["orphan"], 0, 1), ([], 360, 1)], ids=str
)
def test_the_finalizer_waits_for_the_clusters_but_not_for_ever(others, age, clusters_left):
    scene = serving().edit(rayClusterDeletionDelaySeconds=-1)
    deletion = {"deletionTimestamp": timestamp(scene.now - age), "finalizers": [*others, FINALIZER]}
    scene.service["metadata"] |= deletion
    assert (len(scene.settle().hosts), scene.service["metadata"]["finalizers"]) == (clusters_left, others)


def test_another_managers_service_is_left_alone():
    scene = starting(Serve(), managedBy="kueue.x-k8s.io/multikueue")
    assert (scene.writes, scene.status) == ([], {})
