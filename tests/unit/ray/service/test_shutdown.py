"""Suspension, the initializing timeout and deletion."""

import pytest

from tests.support.conditions import holds
from tests.unit.ray.harness import actions, deleted
from tests.unit.ray.service.harness import Serve, incremental, serve_config, serving, starting
from trimtab.model.core import SECRET
from trimtab.model.meta import timestamp
from trimtab.ray.service.shutdown import FINALIZER

TIMEOUT = {"ray.io/initializing-timeout": "5m"}


def test_suspension_leaves_only_the_token_and_resuming_starts_afresh():
    harness = serving(**incremental()).upgrade().edit(suspend=True).settle()
    assert (harness.clusters, [resource for resource, left in harness.children.items() if left]) == (
        {},
        [SECRET],
    )
    assert holds(harness.status, "Suspended") and not holds(harness.status, "Suspending")
    assert (harness.reason("Ready"), harness.roles.clusters) == ("SuspendComplete", [])
    harness.edit(suspend=False).settle()
    assert (harness.reason(), harness.reason("Suspended")) == ("UpToDate", "RayServiceResumed")
    assert [harness.active.spec["authOptions"]["secretName"]] == list(harness.children[SECRET])


def test_suspension_is_recorded_first_and_runs_to_its_end():
    harness = serving().edit(suspend=True)
    (intent,) = actions(harness.plan())
    harness.service["status"] = {"conditions": intent.changes["status"]["conditions"]}
    assert set(deleted(harness.edit(suspend=False).plan())) == {*harness.clusters, *harness.services}


def test_a_start_that_times_out_fails_for_good_with_its_cause():
    harness = starting(Serve("DEPLOY_FAILED", "No module named 'shop'"), annotations=TIMEOUT)
    assert harness.settle(after=299).clusters
    assert (harness.settle(after=2).clusters, harness.reason("Ready")) == ({}, "InitializingTimeout")
    harness.edit(serveConfigV2=serve_config("v2")).annotate({"trimtab/retry": "1"}).settle()
    assert (harness.clusters, harness.reason("Ready")) == ({}, "InitializingTimeout")
    assert "No module named 'shop'" in harness.message("Ready")


def test_the_timeout_spares_a_service_that_has_served():
    harness = serving().annotate(TIMEOUT)
    harness.clusters, harness.next_serve = {}, Serve("DEPLOYING")
    assert harness.settle().settle(after=3600).pending
    assert harness.reason("Ready") == "ZeroServeEndpoints"


def test_the_timeout_counts_from_the_resumption():
    harness = serving().annotate(TIMEOUT).edit(suspend=True).settle()
    harness.next_serve = Serve("DEPLOYING")
    assert harness.edit(suspend=False).settle(after=3600).settle(after=299).pending
    assert harness.settle(after=2).reason("Ready") == "InitializingTimeout"


@pytest.mark.parametrize(
    ("others", "age", "clusters_left"), [([], 0, 0), (["orphan"], 0, 1), ([], 360, 1)], ids=str
)
def test_the_finalizer_waits_for_the_clusters_but_not_for_ever(others, age, clusters_left):
    harness = serving().edit(rayClusterDeletionDelaySeconds=-1)
    deletion = {"deletionTimestamp": timestamp(harness.now - age), "finalizers": [*others, FINALIZER]}
    harness.service["metadata"] |= deletion
    assert (len(harness.settle().clusters), harness.service["metadata"]["finalizers"]) == (
        clusters_left,
        others,
    )


def test_another_managers_service_is_left_alone():
    harness = starting(Serve(), managedBy="kueue.x-k8s.io/multikueue")
    assert (harness.writes, harness.status) == ([], {})
