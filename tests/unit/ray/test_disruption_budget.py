"""The PodDisruptionBudgets that annotations ask for."""

import pytest

from tests.support.manifests import group, ray_cluster
from tests.unit.ray.harness import ClusterHarness, condition, created
from trimtab.model.validation import DNS_1123_LABEL
from trimtab.ray.cluster.features.disruption_budget import BUDGET


def budgeted(share, *groups):
    return ClusterHarness(
        ray_cluster(groups=list(groups) or None, annotations={"trimtab/disruption-budget": share})
    )


def needed(harness):
    return [budget["spec"]["minAvailable"] for budget in harness.settle().children[BUDGET].values()]


@pytest.mark.parametrize(
    ("share", "fields", "min_available"),
    [
        ("1", {"replicas": 4}, 3),
        ("0", {"replicas": 4}, 4),
        ("0%", {"replicas": 4}, 4),
        ("9", {"replicas": 4}, 0),
        ("50%", {"replicas": 5}, 3),
        ("10%", {"replicas": 4}, 3),
        ("1", {"replicas": 2, "numOfHosts": 4}, 7),
    ],
)
def test_the_sum(share, fields, min_available):
    assert needed(budgeted(share, group(**fields))) == [min_available]


def test_budgets_follow_the_groups_and_go_with_the_annotation():
    harness = budgeted("1", group("GPU.a", 2), group("gpu-a", 3))
    assert needed(harness) == [1, 2]
    assert all(DNS_1123_LABEL.fullmatch(name) for name in harness.children[BUDGET])
    harness.cluster["spec"]["workerGroupSpecs"] = [group("gpu-a", 6)]
    assert needed(harness) == [5]
    harness.cluster["metadata"]["annotations"] = {}
    assert needed(harness) == []


def test_the_head_has_a_budget_only_on_request():
    assert created(ClusterHarness().plan(), BUDGET.kind) == []
    harness = ClusterHarness(ray_cluster(annotations={"trimtab/protect-head": "true"})).settle()
    (budget,) = harness.children[BUDGET].values()
    selector = budget["spec"]["selector"]["matchLabels"].items()
    assert [name for name, pod in harness.pods.items() if selector <= pod["metadata"]["labels"].items()] == [
        harness.head
    ]


def test_without_the_api_pods_are_made_and_status_says_what_is_missing():
    harness = budgeted("1")
    harness.unavailable[BUDGET] = "It is forbidden."
    assert len(harness.settle().pods) == 3
    assert condition(harness.plan())["reason"] == "ApiUnavailable"
