"""From the first cluster to its successor, and what a restart of the operator must not forget."""

import pytest

from tests.unit.ray.harness import actions
from tests.unit.ray.service.harness import Serve, ServiceHarness, head_with, serve_config, serving, starting
from trimtab.model.meta import moment
from trimtab.planning.plan import Create, Recheck
from trimtab.planning.requests import HttpSend, SecretKey
from trimtab.ray.dashboard.serve import METRICS_PATH
from trimtab.ray.service.retirement import DELETE_TIME


def holds(status, type):
    return any((each["type"], each["status"]) == (type, "True") for each in status.get("conditions", ()))


def test_the_first_cluster_is_named_before_it_is_made_and_serves_before_it_is_promoted():
    harness = starting(Serve("DEPLOYING"))
    first = harness.pending
    made = next(n for n, each in enumerate(harness.writes) if isinstance(each, Create))
    assert harness.writes[made - 1].changes["status"]["pendingServiceStatus"] == {
        "rayClusterName": first.name
    }
    assert (harness.reason("Ready"), harness.reason(), harness.services) == ("Initializing", "Deploying", {})
    first.serve.status = "RUNNING"
    assert (harness.settle().active, harness.pending, harness.leads_to) == (first, None, {first.name})
    assert (harness.status["serviceStatus"], harness.status["numServeEndpoints"]) == ("Running", 2)
    assert harness.status["activeServiceStatus"]["applicationStatuses"] == {"shop": {"status": "RUNNING"}}
    assert (harness.reason("UpgradeInProgress"), first.serve.versions) == ("NoPendingCluster", ["v1"])


def test_the_services_turn_when_the_new_cluster_runs_and_only_it_gets_the_new_config():
    harness = serving().edit(serveConfigV2=serve_config("v2")).upgrade(status="DEPLOYING")
    old, new = harness.active, harness.pending
    assert (harness.leads_to, harness.reason("UpgradeInProgress")) == (
        {old.name},
        "BothActivePendingClustersExist",
    )
    new.serve.status = "RUNNING"
    assert (harness.settle().active, harness.leads_to) == (new, {new.name})
    assert (old.serve.versions, new.serve.versions) == (["v1"], ["v2"])


def test_running_applications_are_not_enough_without_an_endpoint():
    harness = serving(excludeHeadPodFromServeSvc=True).upgrade(status="DEPLOYING")
    new = harness.pending
    new.edit_pod(new.workers[0], {"status": {"conditions": []}})
    new.serve.status = "RUNNING"
    assert (harness.settle().pending, harness.reason()) == (new, "NoEndpoints")


def test_every_declared_application_must_run():
    harness = serving().edit(serveConfigV2=serve_config("v1") + "- name: till\n").upgrade(status="DEPLOYING")
    serve = harness.pending.serve
    serve.status, serve.config = "RUNNING", {"applications": [{"name": "shop"}]}
    assert harness.settle().pending
    assert "application till is NOT_STARTED" in harness.message()


def test_a_further_edit_replaces_the_trial_and_a_return_ends_it():
    harness = serving().upgrade(status="DEPLOYING")
    old, second = harness.active, harness.pending
    third = harness.upgrade("shop:3", status="DEPLOYING").pending
    assert third is not second and list(harness.clusters) == [old.name, third.name]
    assert not any(holds(each, "UpToDate") for each in harness.statuses)
    assert (list(harness.edit(head_with()).settle().clusters), harness.reason()) == ([old.name], "UpToDate")


@pytest.mark.parametrize("begin", [ServiceHarness, lambda: serving().edit(head_with(image="shop:2"))])
def test_whoever_waits_for_up_to_date_finds_the_services_turned(begin):
    harness = begin().settle()
    promotion = [each for each in harness.writes if each.why.endswith("takes over")][-1]
    assert not holds(promotion.changes["status"], "UpToDate")
    assert harness.reason() == "UpToDate"


def test_a_deleted_cluster_is_replaced():
    harness = serving()
    lost = harness.clusters.pop(harness.active.name)
    assert harness.settle().leads_to == {harness.active.name} != {lost.name}
    assert not any(holds(each, "UpToDate") for each in harness.statuses if "activeServiceStatus" not in each)


def test_a_paused_service_does_not_pass_for_up_to_date():
    harness = serving().annotate({"trimtab/paused": "true"}).upgrade()
    assert (harness.reason(), harness.reason("Ready")) == ("Paused", "NonZeroServeEndpoints")


@pytest.mark.parametrize(("spec", "stay"), [({}, 62), ({"rayClusterDeletionDelaySeconds": 0}, 12)])
def test_the_old_cluster_goes_at_its_time_whoever_leads(spec, stay):
    harness = serving().edit(**spec)
    old = harness.active
    due = moment(harness.upgrade().clusters[old.name].annotations[DELETE_TIME.key])
    assert due == pytest.approx(harness.now + stay, abs=1)
    assert old.name in harness.restart_operator().settle(after=stay - 1).clusters
    assert (harness.writes, harness.plan().wake_at) == ([], due)
    assert old.name not in harness.settle(after=2).clusters


@pytest.mark.parametrize(("in_flight", "wait"), [(0, 3), (1, 300)])
def test_a_request_in_flight_holds_it_until_the_drain_timeout(in_flight, wait):
    harness = serving()
    old = harness.active
    old.serve.in_flight = 1
    assert old.name in harness.upgrade().settle(after=100).clusters
    old.serve.in_flight = in_flight
    assert old.name not in harness.settle(after=wait).clusters


def test_requests_in_flight_are_counted_with_the_clusters_token():
    harness = serving(cluster={"authOptions": {"mode": "token", "secretName": "mine"}})
    harness.active.serve.in_flight = 1
    requests = harness.upgrade().settle(after=100).plan().requests
    tokens = {request.token for request in requests if request.path == METRICS_PATH}
    assert tokens == {SecretKey("mine", "auth_token")}


def test_a_deletion_is_confirmed_against_the_api_server():
    harness = serving().upgrade(status="DEPLOYING")
    del harness.service["status"]["pendingServiceStatus"]
    harness.edit(head_with()).service["metadata"]["annotations"].clear()
    harness.results = {}
    (confirmation, *_), (deletion,) = filter(None, harness.plan().stages)
    assert isinstance(confirmation, Recheck) and deletion.why == "it never served"


def test_a_new_leader_writes_and_sends_nothing():
    harness = serving().restart_operator()
    harness.now += 100
    decided = harness.plan()
    assert (actions(decided), decided.status) == (actions(decided, Recheck), harness.status)
    assert not any(isinstance(each, HttpSend) for each in decided.actions)
    assert (harness.settle().writes, harness.active.serve.versions) == ([], ["v1"])


def test_a_head_that_forgot_gets_its_own_config_again_even_when_the_spec_has_moved_on():
    harness = serving().edit(serveConfigV2=serve_config("v2")).upgrade(status="DEPLOYING").restart_operator()
    harness.active.serve.config = None
    assert harness.settle(after=11).active.serve.versions == ["v1", "v1"]
