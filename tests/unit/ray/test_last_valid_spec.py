"""A cluster whose spec is edited into an invalid one is healed from the last valid one."""

import base64
import random
import zlib
from copy import deepcopy
from dataclasses import replace

import msgspec
import pytest

from tests.support.manifests import group, ray_cluster, ray_job, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, deleted, merged, view
from tests.unit.ray.job.harness import JobHarness
from tests.unit.ray.service.harness import ServiceHarness
from trimtab.client import handback
from trimtab.model import SERVICE, Custom, timestamp
from trimtab.planning import Cause, Reason
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import Patch
from trimtab.ray import switching
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.validation.last_valid import RECORD, RETRY_KEY
from trimtab.ray.embedded import ClusterView
from trimtab.ray.settings import Settings

FIELD, PODS_READY = "lastValidSpec", "LastValidSpecReady"
AUTOSCALED, NEW = {"enableInTreeAutoscaling": True}, template("2.61.0-py311")
BAD_FLAG = {"headGroupSpec": {"rayStartParams": {"--num-cpus": "0"}}}
MISTAKES = {
    "against a rule": BAD_FLAG,
    "of the wrong type": {"workerGroupSpecs": "none"},
    "with no container": {"headGroupSpec": {"template": {"spec": {"containers": []}}}},
    "with no head": {"headGroupSpec": None},
}


class Harness(ClusterHarness):
    def edit(self, spec=None, annotations=None, **first_group):
        if first_group:
            self.cluster["spec"]["workerGroupSpecs"][0] |= first_group
        generation = self.cluster["metadata"]["generation"] + 1
        metadata = {"generation": generation, "annotations": annotations or {}}
        self.cluster = merged(self.cluster, {"spec": spec or {}, "metadata": metadata})
        return self

    @property
    def record(self):
        return self.cluster["status"].get(FIELD) or self.cluster["metadata"]["annotations"].get(RECORD)


class PrunedHarness(Harness):
    """Under KubeRay's CRD."""

    def plan(self):
        decided = super().plan()
        return replace(decided, status=merged(decided.status, {FIELD: None, "causes": None}))


either_crd = pytest.mark.parametrize("make", [Harness, PrunedHarness])


def images(harness):
    return {pod["spec"]["containers"][0]["image"] for pod in harness.pods.values()}


def with_noise(size):
    noise = base64.b64encode(random.Random(0).randbytes(size * 3 // 4)).decode()
    return ray_cluster(head={"template": template(container={"env": [{"name": "A", "value": noise}]})})


@either_crd
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_lost_head_an_ended_worker_and_a_service_are_made_again(make, mistake):
    harness = make().settle()
    before = images(harness)
    harness.edit(template=NEW).edit(MISTAKES[mistake]).settle()
    old = set(harness.pods)
    harness.edit_pod(harness.workers[0], {"status": {"phase": "Failed"}})
    del harness.pods[harness.head]
    harness.children[SERVICE].clear()
    assert condition(harness.plan(), PODS_READY)["status"] == "False"

    decided = harness.settle().plan()
    assert (len(set(harness.pods) - old), images(harness), len(harness.children[SERVICE])) == (3, before, 1)
    assert (condition(decided)["reason"], condition(decided, PODS_READY)["status"]) == ("InvalidSpec", "True")


def test_status_names_the_field_with_one_event_and_recovers():
    harness = Harness().settle().edit(maxReplicas=1, minReplicas=2)
    decided = harness.plan()
    assert (decided.warning.reason, actions(decided)) == ("InvalidRayClusterSpec", [])
    assert condition(decided)["message"].startswith("spec.workerGroupSpecs[0].maxReplicas: 1 is less than")
    assert "The last valid spec is in use." in condition(decided)["message"]
    assert condition(decided, "PodsUpToDate")["status"] == "Unknown"
    del harness.settle().pods[harness.workers[0]]
    assert harness.plan().warning is None

    decided = harness.edit(maxReplicas=2).settle().plan()
    assert (condition(decided)["status"], condition(decided, PODS_READY)) == ("True", None)


def test_a_cluster_that_was_never_valid_gets_no_pod():
    harness = Harness().edit(BAD_FLAG).settle()
    assert (harness.pods, harness.record, condition(harness.plan())["reason"]) == ({}, None, "InvalidSpec")


def test_under_our_crd_the_record_costs_no_write():
    harness = Harness().settle()
    first = harness.record
    assert [each for each in actions(harness.edit(template=NEW).plan()) if isinstance(each, Patch)] == []
    assert harness.settle().record != first
    assert RECORD not in harness.cluster["metadata"]["annotations"]


def test_a_cluster_from_an_earlier_release_gets_the_record_with_one_write_and_keeps_its_pods():
    harness = Harness().settle()
    del harness.cluster["status"][FIELD]
    (patch,) = actions(harness.plan())
    assert list(patch.changes["metadata"]["annotations"]) == [RECORD]


def test_a_refused_record_leaves_the_cluster_ready():
    harness = Harness().settle()
    del harness.cluster["status"][FIELD]
    refusal = Cause(Reason.WRITE_REFUSED, "Cannot update RayCluster.")
    harness.backoffs[RETRY_KEY] = Backoff(refusal, 1, NOW, NOW + 60, event="FailedToUpdateRayCluster")
    assert condition(harness.plan())["status"] == "True"


@either_crd
def test_the_autoscaler_and_kueue_do_not_change_the_record(make):
    harness = make(ray_cluster(**AUTOSCALED)).settle().settle()
    record, named = harness.record, {"workersToDelete": harness.workers[:1]}
    assert (
        record and harness.edit({"suspend": True}, replicas=1, scaleStrategy=named).settle().record == record
    )


@pytest.mark.parametrize("least", [0, 2])
def test_a_worker_that_ray_removes_is_not_made_again_and_one_that_it_asks_for_is(least):
    harness = Harness(ray_cluster(groups=[group(minReplicas=least)], **AUTOSCALED)).settle()
    idle, busy = harness.workers
    harness.edit(BAD_FLAG, replicas=1, minReplicas=0, scaleStrategy={"workersToDelete": [idle]}).settle()
    assert harness.workers == [busy]
    assert len(harness.edit(replicas=3).settle().workers) == 3


@pytest.mark.parametrize("edit", [{"replicas": "many"}, {"groupName": "other"}, {"replicas": 0}])
@pytest.mark.parametrize("spec", [{}, AUTOSCALED])
def test_no_worker_is_removed_for_a_size_in_an_invalid_spec(spec, edit):
    harness = Harness(ray_cluster(**spec), Settings(scale_down_autoscaled=True)).settle()
    assert deleted(harness.edit(BAD_FLAG, **edit).plan()) == []


@pytest.mark.parametrize(
    "manifest",
    [
        ray_cluster(upgradeStrategy={"type": "Recreate"}),
        ray_cluster(annotations={"trimtab/update-strategy": "Rolling"}),
    ],
)
def test_a_record_that_is_older_than_the_pods_removes_none(manifest):
    harness = Harness(deepcopy(manifest)).settle()
    old = harness.record
    harness.edit({"workerGroupSpecs": [group(replicas=4, template=NEW), group("added")]}).settle()
    harness.cluster["status"][FIELD] = old
    assert (len(harness.workers), actions(harness.edit(BAD_FLAG).plan())) == (6, [])


def test_a_rolling_update_waits_for_a_valid_spec():
    harness = Harness().settle().edit(template=NEW).settle()
    assert deleted(harness.edit(annotations={"trimtab/update-strategy": "Rolling"}).plan())
    assert actions(harness.edit(BAD_FLAG).plan()) == []


def test_a_suspension_is_obeyed_and_a_resumption_waits():
    harness = Harness().settle().edit(BAD_FLAG | {"suspend": True})
    assert harness.settle().pods == {}
    assert harness.edit({"suspend": False}).settle().pods == {}
    assert len(harness.edit({"headGroupSpec": {"rayStartParams": None}}).settle().pods) == 3


def test_upstreams_annotations_are_part_of_the_record():
    harness = Harness(ray_cluster(annotations={"ray.io/ft-enabled": "true"})).settle()
    harness.edit(BAD_FLAG, annotations={"ray.io/ft-enabled": None}).settle()
    del harness.pods[harness.workers[0]]
    (worker,) = created(harness.plan())
    assert "RAY_gcs_rpc_server_reconnect_timeout_s" in str(worker)


@either_crd
def test_redis_is_cleaned_by_the_last_valid_spec(make):
    harness = make(ray_cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"})).settle().settle()
    harness.edit({"gcsFaultToleranceOptions": {"redisAddress": 1}}).settle().pods.clear()
    harness.cluster["metadata"]["deletionTimestamp"] = timestamp(NOW)
    (job,) = created(harness.plan(), "Job")
    assert ("redis:6379" in str(job), condition(harness.plan(), PODS_READY)) == (True, None)


def test_a_copied_edited_or_damaged_record_is_ignored():
    original = PrunedHarness().settle().settle()
    digest, packed = original.record.split()
    plain = zlib.decompress(base64.b64decode(packed))
    bodies = (
        plain.replace(b"rayproject", b"elsewhere"),
        b"[]",
        b'{"spec":{},"annotations":{}}',
        b" " * 2**23,
    )
    texts = [f"{digest} {base64.b64encode(zlib.compress(each)).decode()}" for each in bodies]
    changes = [{"annotations": {RECORD: text}} for text in (*texts, f"{digest} é", f"{digest} AAAA")]
    for metadata in ({}, {"uid": "a-copy"}, *changes):
        harness = deepcopy(original).edit(BAD_FLAG)
        harness.pods.clear()
        harness.cluster = merged(harness.cluster, {"metadata": metadata})
        assert bool(harness.settle().pods) == (not metadata)


@pytest.mark.parametrize(
    ("make", "kib", "fits"),
    [(PrunedHarness, 90, True), (PrunedHarness, 150, False), (Harness, 320, True), (Harness, 500, False)],
)
def test_a_large_spec_is_stored_if_it_fits_and_never_leaves_an_older_one_in_force(make, kib, fits):
    harness = make().settle().settle().edit(with_noise(kib * 1024)["spec"]).settle()
    assert len(msgspec.json.encode(harness.cluster)) < 2**20
    harness.edit(BAD_FLAG).pods.clear()
    assert bool(harness.settle().pods) == fits


def test_a_job_keeps_its_dashboard_and_stays_ready_and_gets_no_copy_of_the_record():
    harness = JobHarness(ray_job()).run()
    harness.cluster.cluster = merged(harness.cluster.cluster, {"spec": MISTAKES["with no container"]})
    harness.cluster.settle()
    assert (harness.settle(after=3600).phase, harness.ready["status"]) == ("Running", "True")
    assert FIELD not in harness.status["rayClusterStatus"]
    assert harness.end("SUCCEEDED").phase == "Complete"


def test_a_service_stays_ready_and_gives_a_restarted_head_its_config():
    harness = ServiceHarness().settle()
    harness.active.cluster = merged(harness.active.cluster, {"spec": MISTAKES["with no container"]})
    harness.active.settle().serve.config = None
    harness.settle(after=60)
    assert (harness.message("Ready"), harness.active.serve.versions) == ("It takes requests.", ["v1", "v1"])


def test_the_cluster_of_a_service_with_an_invalid_spec_stays_and_is_healed():
    harness = ServiceHarness().settle().edit(MISTAKES["with no head"]).settle(after=3600)
    del harness.active.pods[harness.active.head]
    assert (harness.reason(), condition(harness.active.settle().plan())["status"]) == (
        "ValidationFailed",
        "True",
    )


def test_a_parent_has_the_dashboard_before_the_clusters_status_has_caught_up():
    harness = Harness().settle().edit(MISTAKES["with no head"])
    assert ClusterView(view(harness.cluster, Custom), harness.observed(), harness.settings).dashboard


def test_handback_removes_the_record():
    subject = view(Harness().settle().cluster, Custom)
    assert handback._remove_conditions(switching.knows, RAY_CLUSTER, subject).changes["status"][FIELD] is None
    assert RECORD in switching.OUR_RECORDS
