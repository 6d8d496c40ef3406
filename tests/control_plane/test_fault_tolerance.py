"""The Redis finalizer and the embedded store's claim, against Kubernetes' real controllers."""

import pytest

from tests.support.manifests import ray_cluster
from tests.support.waiting import eventually, throughout
from trimtab.ray.cluster.fault_tolerance.redis_cleanup import FINALIZER, TIMEOUT

CLAIMS, CLAIM = "persistentvolumeclaims", "demo-gcs-pvc"


def start(kube, annotations=None, **options):
    options = options or {"redisAddress": "redis:6379"}
    kube.create(ray_cluster(groups=[], annotations=annotations, gcsFaultToleranceOptions=options))
    kube.wait_ready()


def await_deletion(kube, seconds=30):
    eventually(lambda: kube.get("rayclusters", "demo") is None, seconds)


# The garbage collector may take half a minute to learn of a new CRD, and some deletions wait for it.
@pytest.mark.parametrize(
    ("policy", "phase"),
    [("Background", "Succeeded"), pytest.param("Foreground", "Failed", marks=pytest.mark.slow)],
)
def test_the_finalizer_ends_with_its_job(kube, operator, policy, phase):
    start(kube)
    assert kube.get("rayclusters", "demo")["metadata"]["finalizers"] == [FINALIZER]
    kube.delete("rayclusters", "demo", propagationPolicy=policy)

    (cleaner,) = eventually(lambda: kube.pods(node_type="redis-cleanup"))
    eventually(lambda: kube.get("pods", cleaner)["status"]["phase"] == "Running")
    throughout(lambda: list(kube.pods()) == [cleaner] and kube.get("rayclusters", "demo"), 1)
    kube.patch("pods", f"{cleaner}/status", {"status": {"phase": phase}})
    await_deletion(kube)


@pytest.mark.slow
def test_a_refused_job_is_named_until_the_timeout(kube, operator):
    start(kube, {TIMEOUT.key: "4"})
    kube.kubectl("create", "quota", "no-jobs", "--hard=count/jobs.batch=0")
    kube.delete("rayclusters", "demo")
    eventually(lambda: "no-jobs" in kube.condition()["message"], 4, every=0.1)
    await_deletion(kube)
    assert "FailedToCreateRedisCleanupJob" in {event["reason"] for event in kube.list("events")}


@pytest.mark.slow
def test_a_namespace_can_be_deleted(kube, operator):
    start(kube)
    kube.delete("namespaces", kube.namespace)
    eventually(lambda: kube.get("namespaces", kube.namespace) is None, 60)


@pytest.mark.slow
def test_orphaned_pods_stay(kube, operator):
    start(kube)
    head = kube.head()
    kube.delete("rayclusters", "demo", propagationPolicy="Orphan")
    await_deletion(kube)
    assert list(kube.pods()) == [head]


@pytest.mark.slow
def test_a_retained_claim_serves_a_later_cluster_and_outlives_that_too(kube, operator):
    start(kube, backend="rocksdb")
    uid = kube.get(CLAIMS, CLAIM)["metadata"]["uid"]
    kube.edit("gcsFaultToleranceOptions/storage", {"deletionPolicy": "Retain"})
    eventually(lambda: not kube.get(CLAIMS, CLAIM)["metadata"].get("ownerReferences"))
    kube.delete("rayclusters", "demo", propagationPolicy="Foreground")
    await_deletion(kube)

    start(kube, backend="rocksdb")
    assert kube.condition("GcsStorageMismatch")["reason"] == "ClaimRetainedEarlier"
    claim = kube.get(CLAIMS, CLAIM)["metadata"]
    assert (claim["uid"], claim.get("ownerReferences")) == (uid, None)


def test_somebody_elses_claim_of_that_name_is_reported_and_not_used(kube, operator):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kube.create(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": CLAIM}, "spec": spec}
    )
    kube.create(ray_cluster(gcsFaultToleranceOptions={"backend": "rocksdb"}))
    assert CLAIM in kube.wait_reason("NameTaken")
    assert kube.pods() == {}
