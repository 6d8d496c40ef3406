import pytest

from tests.support.manifests import group, ray_cluster
from tests.unit.ray.harness import ClusterHarness, condition, created, deleted
from trimtab.ray.cluster.features.network_policy import NETWORK_POLICY

PEERS = [{"podSelector": {"matchLabels": {"ray.io/cluster": "demo"}}}]
DNS, WEB = {"ports": [{"port": 53}]}, {"ports": [{"port": 443}]}


def specs(harness):
    return {each["metadata"]["name"]: each["spec"] for each in created(harness.plan(), "NetworkPolicy")}


@pytest.mark.parametrize(
    ("mode", "rules"),
    [
        ("DenyAll", {"ingress": [{"from": PEERS}], "egress": [{"to": PEERS}]}),
        ("DenyAllIngress", {"ingress": [{"from": PEERS}]}),
        ("DenyAllEgress", {"egress": [{"to": PEERS}]}),
    ],
)
def test_each_mode_admits_the_clusters_own_pods(mode, rules):
    found = specs(ClusterHarness(ray_cluster(networkPolicy={"mode": mode})))
    assert list(found) == ["demo-head", "demo-workers-small"]
    for spec in found.values():
        assert spec == {"podSelector": spec["podSelector"], "policyTypes": [*map(str.title, rules)], **rules}


def test_a_groups_own_rules_replace_those_for_all_workers():
    policy = {"worker": {"egressRules": [DNS]}, "workerGroups": [{"groupName": "b", "egressRules": [WEB]}]}
    found = specs(ClusterHarness(ray_cluster(groups=[group("a"), group("b")], networkPolicy=policy)))
    extra = {name: spec["egress"][1:] for name, spec in found.items()}
    assert extra == {"demo-head": [], "demo-workers-a": [DNS], "demo-workers-b": [WEB]}


def test_a_retired_head_stays_isolated():
    selector = specs(ClusterHarness(ray_cluster(networkPolicy={})))["demo-head"]["podSelector"]
    assert selector["matchLabels"] == {"ray.io/cluster": "demo"}
    assert selector["matchExpressions"][0]["values"] == ["head", "retired-head"]


@pytest.mark.parametrize(("mode", "admitted"), [("K8sJobMode", 1), ("HTTPMode", 0)])
def test_a_jobs_submitter_may_reach_the_dashboard(mode, admitted):
    harness = ClusterHarness(ray_cluster(networkPolicy={}))
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "job", "uid": "j", "controller": True}
    harness.cluster["metadata"] |= {
        "labels": {"ray.io/job-submission-mode": mode},
        "ownerReferences": [owner],
    }
    extra = specs(harness)["demo-head"]["ingress"][1:]
    assert [rule["ports"] for rule in extra] == [[{"protocol": "TCP", "port": 8265}]] * admitted


def test_a_removed_groups_policy_outlasts_its_pods():
    harness = ClusterHarness(ray_cluster(networkPolicy={})).settle()
    harness.cluster["spec"]["workerGroupSpecs"] = []
    assert "demo-workers-small" not in deleted(harness.plan())
    assert list(harness.settle().children[NETWORK_POLICY]) == ["demo-head"]


def test_no_pod_starts_without_its_policy():
    harness = ClusterHarness(ray_cluster(networkPolicy={}))
    harness.unavailable[NETWORK_POLICY] = "The operator may not list networkpolicies."
    assert created(harness.plan()) == []
    assert condition(harness.plan())["reason"] == "ApiUnavailable"


@pytest.mark.parametrize(
    ("policy", "name", "field"),
    [
        ({"mode": "DenyAllEgress", "head": {"ingressRules": [WEB]}}, "a", "networkPolicy.head.ingressRules"),
        ({"mode": "DenyAllIngress", "worker": {"egressRules": [WEB]}}, "a", "worker.egressRules"),
        ({"workerGroups": [{"groupName": "b"}]}, "a", "workerGroups[0].groupName"),
        ({}, "Big", "workerGroupSpecs[0].groupName"),
    ],
)
def test_a_mistake_is_named(policy, name, field):
    decided = ClusterHarness(ray_cluster(groups=[group(name)], networkPolicy=policy)).plan()
    assert f"{field}: " in condition(decided)["message"]
