"""The autoscaler's sidecar and rights."""

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, created, env
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import CountRepair
from trimtab.ray.cluster.features.autoscaler import ROLE, ROLE_BINDING, SERVICE_ACCOUNT


def autoscaled(**spec):
    return ClusterHarness(ray_cluster(enableInTreeAutoscaling=True, **spec))


def test_the_sidecar_comes_after_ray_with_its_token_its_logs_and_the_users_options():
    own = template(
        container={"volumeMounts": [{"name": "logs", "mountPath": "/tmp/ray"}]}, volumes=[{"name": "logs"}]
    )
    options = {
        "version": "v2",
        "image": "other",
        "env": [{"name": "A", "value": "b"}],
        "resources": {"limits": {}},
    }
    head, worker, _ = autoscaled(head={"template": own}, autoscalerOptions=options).settle().pods.values()
    ray, sidecar = head["spec"]["containers"]
    assert "--no-monitor" in ray["args"][0]
    assert env(ray)["RAY_enable_autoscaler_v2"] == "true"
    assert (sidecar["image"], sidecar["resources"], env(sidecar)["A"]) == ("other", {"limits": {}}, "b")
    assert env(sidecar)["RAY_AUTH_TOKEN"] == env(ray)["RAY_AUTH_TOKEN"]
    assert sidecar["volumeMounts"] == [{"name": "logs", "mountPath": "/tmp/ray"}]
    assert head["spec"]["restartPolicy"] == worker["spec"]["restartPolicy"] == "Never"


def test_the_users_own_account_is_bound_and_not_made():
    children = autoscaled(head={"template": template(serviceAccountName="own")}).settle().children
    assert SERVICE_ACCOUNT not in children
    assert children[ROLE_BINDING]["demo"]["subjects"][0]["name"] == "own"


def test_nothing_is_bound_or_started_until_the_role_is_known_to_be_ours():
    decided = autoscaled().plan()
    assert created(decided, "Role")
    assert created(decided, "RoleBinding") == created(decided, "Pod") == []


@pytest.mark.parametrize("resizes", [False, True])
def test_every_right_to_write_names_its_objects(resizes):
    harness = autoscaled(annotations={"ray.io/ippr": "{}"} if resizes else {}).settle()
    rules = harness.children[ROLE]["demo"]["rules"]
    writable = [rule["resourceNames"] for rule in rules if "patch" in rule["verbs"]]
    assert writable == [["demo"], sorted(harness.pods)][: 1 + resizes]


@pytest.mark.parametrize(("manager", "reported"), [("argocd-controller", True), ("python-requests", False)])
def test_repeated_resets_of_replicas_are_reported(manager, reported):
    harness = autoscaled().settle()
    metadata = harness.cluster["metadata"]
    metadata["managedFields"] = [{"manager": manager, "fieldsV1": {"f:spec": {"f:workerGroupSpecs": {}}}}]
    for count in (1, 2, 3):
        assert condition(harness.plan(), "ReplicasOverridden") is None
        harness.cluster["spec"]["workerGroupSpecs"][0]["replicas"] += 1
        harness.cluster["metadata"]["generation"] += 1
        for repair in actions(harness.plan(), CountRepair):
            harness.backoffs[repair.retry_key] = Backoff(repair.cause, count, NOW, NOW)
        assert actions(harness.plan(), CountRepair) == []
        harness.settle()
    assert (manager in str(condition(harness.plan(), "ReplicasOverridden"))) == reported
