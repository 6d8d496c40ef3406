"""What a cluster takes from its predecessor, what it must not share with it, and KubeRay's clusters."""

from copy import deepcopy

import pytest

from tests.unit.ray.harness import env, merged
from tests.unit.ray.service.harness import Serve, head_with, serving, workers
from trimtab.model.core import SECRET
from trimtab.planning.plan import Patch
from trimtab.ray.cluster.pods.stamps import HASH_FORM
from trimtab.ray.service.clusters import SIZES_HASH, SPEC_HASH

NAMESPACE = "RAY_external_storage_namespace"
REDIS = {"redisAddress": "redis:6379"}
ADDRESS = {"name": "RAY_REDIS_ADDRESS", "value": "redis:6379"}
OLD_STYLE = {"ray.io/ft-enabled": "true"}


def head_env(cluster):
    return cluster.pods[cluster.head]["spec"]["containers"][0]


def succeeded(harness):
    """The cluster that serves, and its successor."""
    return harness.active, harness.edit(workers(rayStartParams={"num-cpus": "2"})).settle(after=5).active


@pytest.mark.parametrize("cluster", [{}, {"authOptions": {"mode": "token"}}])
def test_a_generated_token_is_kept(cluster):
    harness = serving(cluster=cluster)
    old, new = succeeded(harness)
    assert env(head_env(old))["RAY_AUTH_TOKEN"] == env(head_env(new))["RAY_AUTH_TOKEN"]
    (secret,) = harness.children[SECRET].values()
    owners = [(each["kind"], each["controller"]) for each in secret["metadata"]["ownerReferences"]]
    assert owners == [("RayCluster", True), ("RayService", False)]


@pytest.mark.parametrize("options", [{"mode": "token", "secretName": "mine"}, {"mode": "disabled"}])
def test_the_users_choice_overrides_the_kept_token(options):
    assert serving().edit({"authOptions": options}).settle(after=5).active.spec["authOptions"] == options


@pytest.mark.parametrize(
    ("fields", "first", "second"),
    [
        ({"cluster": {"gcsFaultToleranceOptions": REDIS}}, "cluster-1", "cluster-2"),
        ({"cluster": {"gcsFaultToleranceOptions": REDIS | {"externalStorageNamespace": "a"}}}, "a", "a-{}"),
        (
            {
                "cluster": head_with(env=[ADDRESS]),
                "annotations": OLD_STYLE | {"ray.io/external-storage-namespace": "a"},
            },
            "a",
            "a-{}",
        ),
        (
            {
                "cluster": head_with(env=[ADDRESS, {"name": NAMESPACE, "value": "a"}]),
                "annotations": OLD_STYLE,
            },
            "a",
            f"$({NAMESPACE})-{{}}",
        ),
    ],
)
def test_two_clusters_never_share_a_redis_namespace(fields, first, second):
    old, new = succeeded(serving(**fields))
    assert [env(head_env(cluster))[NAMESPACE] for cluster in (old, new)] == [
        first,
        second.format(new.name[-5:]),
    ]


def test_nor_a_folder_of_a_claim():
    options = {"backend": "rocksdb", "storage": {"claimName": "state", "subPath": "gcs"}}
    harness = serving()
    new = harness.edit({"gcsFaultToleranceOptions": options}).settle(after=5).active
    assert new.spec["gcsFaultToleranceOptions"]["storage"]["subPath"] == f"gcs/{new.name}"
    assert harness.service["spec"]["rayClusterConfig"]["gcsFaultToleranceOptions"] == options


def left_by_kuberay(harness):
    stamps = {HASH_FORM: "v1.6.0", SPEC_HASH: "FROMGO", SIZES_HASH: None}
    for cluster in harness.clusters.values():
        cluster.cluster = merged(cluster.cluster, {"metadata": {"annotations": stamps}})
    return harness.annotate({"trimtab/service-state": None}).restart_operator()


def test_a_cluster_is_adopted_as_it_is_whatever_a_webhook_did_to_it():
    harness = left_by_kuberay(serving())
    cluster = harness.active
    cluster.cluster = merged(cluster.cluster, {"spec": head_with(image="mirror/ray")})
    assert (list(harness.settle().clusters), harness.reason()) == ([cluster.name], "UpToDate")
    (stamp,) = (each for each in harness.writes if each.resource.kind == "RayCluster")
    assert isinstance(stamp, Patch) and list(stamp.changes) == ["metadata"]


@pytest.mark.parametrize(("edit", "clusters"), [(head_with(image="shop:2"), 2), (workers(replicas=3), 1)])
def test_an_edit_that_kuberay_never_saw_is_not_lost(edit, clusters):
    harness = left_by_kuberay(serving()).edit(edit).settle(after=5)
    assert len(harness.clusters) == clusters
    assert harness.active.spec.items() >= edit.items()


def test_an_upgrade_under_way_goes_on():
    harness = left_by_kuberay(serving().upgrade(status="DEPLOYING"))
    old, new = harness.active, harness.pending
    new.serve = Serve(config=new.serve.config)
    assert (harness.settle().active, len(harness.clusters), old.serve.versions) == (new, 2, ["v1"])


def test_a_rollback_under_way_does_not_become_an_upgrade():
    harness = serving()
    good, spec = harness.active, harness.service["spec"]
    harness.upgrade(status="DEPLOYING").service["spec"] = spec
    harness.status["conditions"].append(
        {"type": "RollbackInProgress", "status": "True", "reason": "", "message": ""}
    )
    harness.pending.serve.status = "RUNNING"
    assert left_by_kuberay(harness).settle().active is good


def test_an_upgrade_whose_cluster_kuberay_had_yet_to_make_is_not_lost():
    harness = serving().upgrade(status="DEPLOYING")
    old = harness.active
    del harness.clusters[harness.pending.name]
    assert left_by_kuberay(harness).settle(after=5).active is not old


@pytest.mark.parametrize(
    "release",
    [
        lambda harness: harness.annotate({"trimtab/finish-take-over": "true"}),
        lambda harness: harness.edit(serveService={"metadata": {"labels": {"a": "b"}}}),
        lambda harness: harness.upgrade(),
    ],
)
def test_a_service_that_was_edited_by_hand_is_reported_and_waits(release):
    harness = left_by_kuberay(serving())
    for each in harness.services.values():
        each["metadata"]["annotations"] = {}
    harness.services["web-serve-svc"]["spec"] |= {"type": "LoadBalancer", "ports": [{"port": 80}]}
    harness.services["web-head-svc"]["spec"]["clusterIP"] = "10.0.0.7"
    found = {name: deepcopy(each["spec"]) for name, each in harness.services.items()}
    report = harness.settle().message("LeftUndone")
    assert "Service web-serve-svc differs from the spec in its type and ports." in report
    assert "web-head-svc differs from the spec in its clusterIP, for which it would be made again." in report
    assert {name: each["spec"] for name, each in harness.services.items()} == found
    assert "web-serve-svc" not in str(release(harness).settle(after=5).condition("LeftUndone"))
    assert harness.services["web-serve-svc"]["spec"]["type"] == "ClusterIP"


def test_sizes_that_kuberay_ignored_are_reported_and_wait_for_consent():
    harness = left_by_kuberay(serving())
    wanted = harness.active.spec["workerGroupSpecs"]
    harness.active.cluster = merged(harness.active.cluster, {"spec": workers(maxReplicas=77)})
    assert harness.settle().condition("LeftUndone")["reason"] == "TakenOverAsItWas"
    assert harness.active.spec["workerGroupSpecs"][0]["maxReplicas"] == 77
    harness.annotate({"trimtab/finish-take-over": "true"}).settle()
    assert (harness.active.spec["workerGroupSpecs"], harness.condition("LeftUndone")) == (wanted, None)
