"""Fault tolerance in pods and in validation, and the embedded store's claim."""

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, env, merged
from trimtab.model.meta import timestamp
from trimtab.ray.cluster.fault_tolerance.embedded_store import CLAIM, MISMATCH

REDIS, ROCKSDB = {"redisAddress": "redis:6379"}, {"backend": "rocksdb"}
LEGACY = {"ray.io/ft-enabled": "True"}
SECRET = {"secretKeyRef": {"name": "redis", "key": "password"}}
NAME = "demo-gcs-pvc"


def manifest(options=None, params=None, variables=(), annotations=None, container=None, pod=None, **spec):
    container = {"env": [{"name": name, "value": "x:1"} for name in variables]} | (container or {})
    head = {"template": template(container=container, **(pod or {})), "rayStartParams": params or {}}
    tolerance = {} if options is None else {"gcsFaultToleranceOptions": options}
    return ray_cluster(head=head, annotations=annotations, **tolerance, **spec)


def stored(**storage):
    return manifest(ROCKSDB | {"storage": storage})


def head_of(cluster):
    harness = ClusterHarness(cluster).settle()
    pod = harness.pods[harness.head]
    return pod, pod["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("cluster", "enabled", "namespace"),
    [
        (manifest(), "false", None),
        (manifest(ROCKSDB), "true", None),
        (manifest(REDIS), "true", "cluster-uid"),
        (manifest(REDIS | {"externalStorageNamespace": "mine"}), "true", "mine"),
        (manifest(annotations=LEGACY), "true", "cluster-uid"),
        (manifest(annotations=LEGACY | {"ray.io/external-storage-namespace": "old"}), "true", "old"),
    ],
)
def test_the_head_says_whether_and_where_its_state_is_kept(cluster, enabled, namespace):
    pod, ray = head_of(cluster)
    annotations = pod["metadata"]["annotations"]
    assert annotations["ray.io/ft-enabled"] == enabled
    assert annotations.get("ray.io/external-storage-namespace") == namespace
    assert env(ray).get("RAY_external_storage_namespace") == namespace


def test_credentials_reach_ray_through_variables_only():
    _, ray = head_of(
        manifest(REDIS | {"redisUsername": {"value": "me"}, "redisPassword": {"valueFrom": SECRET}})
    )
    wanted = {"RAY_REDIS_ADDRESS": "redis:6379", "REDIS_USERNAME": "me", "REDIS_PASSWORD": SECRET}
    assert wanted.items() <= env(ray).items()
    assert '--redis-password="$REDIS_PASSWORD" --redis-username="$REDIS_USERNAME"' in ray["args"][0]


@pytest.mark.parametrize(
    ("cluster", "password"),
    [
        (manifest(REDIS), None),
        (manifest(annotations=LEGACY, params={"redis-password": "plain"}), "plain"),
        (manifest(annotations=LEGACY, params={"redis-password": "$REDIS_PASSWORD"}), None),
        (manifest(None, {"redis-password": "plain"}, ["REDIS_PASSWORD"], LEGACY), "x:1"),
    ],
)
def test_the_password_variable(cluster, password):
    assert env(head_of(cluster)[1]).get("REDIS_PASSWORD") == password


def test_workers_wait_long_for_a_new_head_and_notice_a_lost_one_soon():
    own = template(container={"env": [{"name": "RAY_grpc_client_keepalive_time_ms", "value": "5"}]})
    harness = ClusterHarness(manifest(REDIS, groups=[group(template=own)])).settle()
    variables = env(harness.pods[harness.workers[0]]["spec"]["containers"][0])
    assert variables["RAY_gcs_rpc_server_reconnect_timeout_s"] == "600"
    assert [variables[f"RAY_grpc_client_keepalive_{name}_ms"] for name in ("time", "timeout")] == [
        "5",
        "60000",
    ]
    assert not [name for name in variables if "REDIS" in name or "TRIMTAB" in name]


@pytest.mark.parametrize(
    ("command", "guarded"),
    [("ray start --head", False), ('python3 -c "$TRIMTAB_FENCE" guard && ray start --head', True)],
)
def test_a_users_own_command_is_untouched_and_may_call_the_guard(command, guarded):
    pod, ray = head_of(manifest(REDIS, container={"command": ["bash", "-c"], "args": [command]}))
    assert ray["args"] == [command]
    assert ("trimtab/guarded" in pod["metadata"]["annotations"], "TRIMTAB_FENCE" in env(ray)) == (
        guarded,
    ) * 2


@pytest.mark.parametrize(
    ("cluster", "field"),
    [
        (manifest(REDIS, annotations=LEGACY), "ray.io/ft-enabled"),
        (manifest(REDIS, annotations={"ray.io/external-storage-namespace": "x"}), "storage-namespace"),
        (manifest(REDIS, annotations={"ray.io/gcs-ft-deletion-timeout": "soon"}), "deletion-timeout"),
        (manifest(variables=["RAY_REDIS_ADDRESS"]), "env.RAY_REDIS_ADDRESS"),
        (manifest(REDIS, variables=["RAY_REDIS_ADDRESS"]), "env.RAY_REDIS_ADDRESS"),
        (manifest(REDIS, variables=["REDIS_PASSWORD"]), "env.REDIS_PASSWORD"),
        (manifest(REDIS, {"redis-password": "x"}), "rayStartParams.redis-password"),
        (manifest(annotations=LEGACY, variables=["REDIS_USERNAME"]), "env.REDIS_USERNAME"),
        (manifest(params={"redis-username": "x"}), "rayStartParams.redis-username"),
        (manifest({}), "redisAddress"),
        (manifest({"redisAddress": "redis"}), "redisAddress"),
        (manifest({"redisAddress": "http://redis:6379"}), "redisAddress"),
        (manifest(REDIS | {"redisPassword": {"value": "x", "valueFrom": SECRET}}), "redisPassword"),
        (manifest(REDIS | {"storage": {}}), "storage"),
        (manifest(ROCKSDB | REDIS), "redisAddress"),
        (manifest(ROCKSDB | {"redisPassword": {}}), "redisPassword"),
        (manifest(ROCKSDB | {"externalStorageNamespace": "x"}), "externalStorageNamespace"),
        (manifest(ROCKSDB, variables=["RAY_gcs_storage_path"]), "env.RAY_gcs_storage_path"),
        (manifest(ROCKSDB, container={"volumeMounts": [{"name": "x", "mountPath": "/data/gcs"}]}), "Mounts"),
        (manifest(ROCKSDB, pod={"volumes": [{"name": "gcs-storage"}]}), "volumes"),
        (stored(claimName="mine", size="1Gi"), "storage.claimName"),
        (stored(size="big"), "storage.size"),
        (stored(accessModes=["ReadOnlyMany"]), "storage.accessModes"),
        (stored(subPath="a/../.."), "storage.subPath"),
    ],
)
def test_a_problem_names_its_field(cluster, field):
    ready = condition(ClusterHarness(cluster).plan())
    assert ready["reason"] == "InvalidSpec"
    assert ready["message"].partition(": ")[0].endswith(field)


@pytest.mark.parametrize("address", ["rediss://r.example:6380", "[::1]:6379", "a:1,b:2", "$(HOST):$(PORT)"])
def test_addresses_that_ray_takes(address):
    assert env(head_of(manifest({"redisAddress": address}))[1])["RAY_REDIS_ADDRESS"] == address


def test_the_embedded_store_gets_a_claim_before_its_head():
    decided = ClusterHarness(stored(size="2Gi", storageClassName="fast", subPath="gcs")).plan()
    (claim,), head = created(decided, CLAIM.kind), created(decided)[0]
    bodies = [getattr(action, "body", None) for action in actions(decided)]
    assert bodies.index(claim) < bodies.index(head)
    assert claim["spec"] == {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "2Gi"}},
        "storageClassName": "fast",
    }
    ray = head["spec"]["containers"][0]
    assert {"name": "gcs-storage", "persistentVolumeClaim": {"claimName": NAME}} in head["spec"]["volumes"]
    assert {"name": "gcs-storage", "mountPath": "/data/gcs", "subPath": "gcs"} in ray["volumeMounts"]
    assert (env(ray)["RAY_gcs_storage"], env(ray)["RAY_gcs_storage_path"]) == ("rocksdb", "/data/gcs")


def test_the_users_own_claim_is_only_mounted():
    harness = ClusterHarness(stored(claimName="mine")).settle()
    assert CLAIM not in harness.children
    assert harness.pods[harness.head]["spec"]["volumes"][0]["persistentVolumeClaim"] == {"claimName": "mine"}


def owners(harness):
    return [owner["uid"] for owner in harness.children[CLAIM][NAME]["metadata"]["ownerReferences"]]


def edit_storage(harness, **storage):
    harness.cluster = merged(harness.cluster, {"spec": {"gcsFaultToleranceOptions": {"storage": storage}}})
    return harness.settle()


def test_ownership_follows_the_deletion_policy():
    harness = ClusterHarness(stored(deletionPolicy="Retain")).settle()
    assert owners(harness) == []
    assert owners(edit_storage(harness, deletionPolicy="DeleteWithCluster")) == ["cluster-uid"]
    assert owners(edit_storage(harness, deletionPolicy="Retain")) == []
    assert condition(harness.plan(), MISMATCH) is None


def heir_to(claims, **metadata):
    harness = ClusterHarness(stored())
    harness.cluster["metadata"]["uid"] = "heir"
    harness.children[CLAIM] = {NAME: merged(claims[NAME], {"metadata": metadata})}
    return harness


def test_a_claim_retained_by_an_earlier_cluster_is_used_but_never_owned():
    harness = heir_to(ClusterHarness(stored(deletionPolicy="Retain")).settle().children[CLAIM]).settle()
    assert (owners(harness), condition(harness.plan())["status"]) == ([], "True")
    assert condition(harness.plan(), MISMATCH)["reason"] == "ClaimRetainedEarlier"


def test_a_claim_that_is_being_deleted_is_awaited():
    decided = heir_to(
        ClusterHarness(stored()).settle().children[CLAIM], deletionTimestamp=timestamp(NOW)
    ).plan()
    assert (created(decided), condition(decided)["reason"]) == ([], "StorageBeingDeleted")


@pytest.mark.parametrize(
    ("edit", "field"),
    [({"size": "1024Mi"}, None), ({"size": "2Gi"}, "size"), ({"storageClassName": "x"}, "storageClassName")],
)
def test_an_edit_that_does_not_reach_the_claim_is_reported(edit, field):
    mismatch = condition(edit_storage(ClusterHarness(stored()).settle(), **edit).plan(), MISMATCH)
    assert field in mismatch["message"] if field else mismatch is None


def test_a_ray_without_the_embedded_store_runs_with_a_warning():
    harness = ClusterHarness(ray_cluster(ray="2.56.0", gcsFaultToleranceOptions=ROCKSDB)).settle()
    assert condition(harness.plan(), MISMATCH)["reason"] == "RayTooOld"
    assert condition(harness.plan())["status"] == "True"
