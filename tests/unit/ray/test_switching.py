"""What stands in the way back to KubeRay."""

import pytest

from tests.unit.ray.harness import view
from trimtab.model.core import Custom
from trimtab.planning.observed import Observed
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.switching import differences, obstacles

ACTIVE = {"activeServiceStatus": {"rayClusterName": "c"}}
GROUPS = {"workerGroupSpecs": [{"groupName": "g", "replicas": 1}]}


def custom(spec, status=None, **metadata):
    return view(
        {"metadata": {"name": "c", "uid": "u"} | metadata, "spec": spec, "status": status or {}}, Custom
    )


@pytest.mark.parametrize(
    ("live", "status", "obstacle"),
    [
        ({}, {}, None),
        ({}, {"pendingServiceStatus": {"rayClusterName": "d"}}, "is on trial"),
        ({"authOptions": {"secretName": "old"}}, {}, "kept token in Secret old"),
        ({"gcsFaultToleranceOptions": {"externalStorageNamespace": "a-b"}}, {}, "a store of its own"),
        ({"workerGroupSpecs": [{"groupName": "g", "replicas": 5}]}, {}, "has grown to 5"),
    ],
)
def test_a_service(live, status, obstacle):
    owner = {"apiVersion": "", "kind": "", "name": "c", "uid": "u", "controller": True}
    children = {RAY_CLUSTER: [custom(GROUPS | live, ownerReferences=[owner])]}
    found = list(
        obstacles(
            "RayService",
            Observed(custom({"rayClusterConfig": GROUPS}, ACTIVE | status), 0, children=children),
        )
    )
    assert [obstacle in each for each in found] == ([True] if obstacle else [])


@pytest.mark.parametrize(
    ("mode", "status", "blocks"),
    [
        ("K8sJobMode", {"jobDeploymentStatus": "Running"}, True),
        ("K8sJobMode", {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"}, False),
        ("K8sJobMode", {"jobDeploymentStatus": "Initializing"}, False),
        ("SidecarMode", {"jobDeploymentStatus": "Initializing"}, True),
    ],
)
def test_a_job(mode, status, blocks):
    assert bool(list(obstacles("RayJob", Observed(custom({"submissionMode": mode}, status), 0)))) == blocks


@pytest.mark.parametrize(("mode", "differs"), [("K8sJobMode", True), ("HTTPMode", False)])
def test_shell_syntax_differs_only_where_a_submitter_read_it(mode, differs):
    assert (
        bool(list(differences("RayJob", custom({"entrypoint": "a && b", "submissionMode": mode})))) == differs
    )
