"""An invalid spec gets a condition that names the field, and nothing else happens."""

import json

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, actions, condition

GROUP = "spec.workerGroupSpecs[0]"
CONTAINER = f"{GROUP}.template.spec.containers[0]"
V2 = {"enableInTreeAutoscaling": True, "autoscalerOptions": {"version": "v2"}}


def with_group(spec=None, **fields):
    return ray_cluster(groups=[group(**fields)], **(spec or {}))


def with_container(**fields):
    return with_group(template=template(container=fields))


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (ray_cluster("n" * 54), "metadata.name"),
        (ray_cluster("1st"), "metadata.name"),
        (ray_cluster("a.b"), "metadata.name"),
        (
            ray_cluster(annotations={"ray.io/gcs-ft-deletion-timeout": "soon"}),
            "metadata.annotations.ray.io/gcs-ft-deletion-timeout",
        ),
        ({"metadata": {"name": "demo"}}, "spec"),
        (ray_cluster(head={"template": {}}), "spec.headGroupSpec.template.spec.containers"),
        (
            ray_cluster(head={"headService": {"metadata": {"name": "a/b"}}}),
            "spec.headGroupSpec.headService.metadata.name",
        ),
        (ray_cluster(groups=[group(), group()]), "spec.workerGroupSpecs[1].groupName"),
        (with_group(name="a b"), f"{GROUP}.groupName"),
        (ray_cluster(groups=[group(f"g{number}") for number in range(1001)]), "spec.workerGroupSpecs"),
        (with_container(deep=json.loads("[" * 100 + "]" * 100)), "spec"),
        (with_group(name=""), f"{GROUP}.groupName"),
        (with_group(minReplicas=-1), f"{GROUP}.minReplicas"),
        (with_group(minReplicas=2, maxReplicas=1), f"{GROUP}.maxReplicas"),
        (with_group(numOfHosts=2**31 - 1), f"{GROUP}.numOfHosts"),
        (with_group(rayStartParams={"--num-cpus": "1"}), f"{GROUP}.rayStartParams"),
        (with_group(rayStartParams={"labels": "a=b"}), f"{GROUP}.rayStartParams.labels"),
        (
            with_group(rayStartParams={"num-cpus": "1"}, resources={"a": "1"}),
            f"{GROUP}.rayStartParams.num-cpus",
        ),
        (with_group(labels={"a": "b;c"}), f"{GROUP}.labels.a"),
        (with_group(resources={"a": "many"}), f"{GROUP}.resources.a"),
        (with_group(template={"spce": {}}), f"{GROUP}.template"),
        (with_container(resources={"limits": {"memory": "2GB"}}), f"{CONTAINER}.resources.limits.memory"),
        (with_container(resources={"limits": {"cpu": "1e999999999"}}), f"{CONTAINER}.resources.limits.cpu"),
        (with_container(resources={"requests": {"cpu": "-1"}}), f"{CONTAINER}.resources.requests.cpu"),
        (with_container(env=[{"name": "A", "value": 1}]), f"{CONTAINER}.env[0].value"),
        (with_container(command="sleep 1"), f"{CONTAINER}.command"),
        (ray_cluster(ray="2.46.0", authOptions={"mode": "token"}), "spec.authOptions.mode"),
        (ray_cluster(authOptions={"enableK8sTokenAuth": True}), "spec.authOptions.enableK8sTokenAuth"),
        (
            ray_cluster(autoscalerOptions={"idleTimeoutSeconds": -1}),
            "spec.autoscalerOptions.idleTimeoutSeconds",
        ),
        (with_group(V2, suspend=True), f"{GROUP}.suspend"),
        (with_group(V2, template=template(restartPolicy="Always")), f"{GROUP}.template.spec.restartPolicy"),
        (with_group(idleTimeoutSeconds=5), f"{GROUP}.idleTimeoutSeconds"),
        (with_group(priority=1), f"{GROUP}.priority"),
    ],
)
def test_the_field_is_named(manifest, field):
    decided = ClusterHarness(manifest).plan()
    assert condition(decided)["reason"] == "InvalidSpec"
    assert condition(decided)["message"].startswith(f"{field}: ")
    assert actions(decided) == []


def test_the_rest_of_the_status_stays_and_comes_to_rest():
    harness = ClusterHarness().settle()
    harness.cluster["spec"]["workerGroupSpecs"][0]["minReplicas"] = -1
    status = harness.settle().cluster["status"]
    assert (status["state"], status["head"]["podName"]) == ("ready", harness.head)
    harness.now += 100
    assert harness.plan().status == status


def test_a_key_with_nothing_after_it_counts_as_absent():
    harness = ClusterHarness()
    harness.cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0] |= {
        "env": None,
        "ports": None,
    }
    assert condition(harness.settle().plan())["status"] == "True"


def test_the_cause_names_the_first_field_and_no_count_is_made_up():
    manifest = ray_cluster(groups=[group(minReplicas=-1)])
    status = ClusterHarness(manifest).plan().status
    assert status["causes"]["Ready"]["field"] == "spec.workerGroupSpecs[0].minReplicas"
    assert set(status) == {"conditions", "causes", "observedGeneration", "lastUpdateTime"}
