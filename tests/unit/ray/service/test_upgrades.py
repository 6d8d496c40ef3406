"""From the first cluster to its successor, and what a restart of the operator must not forget."""

import pytest

from tests.unit.ray.harness import actions
from tests.unit.ray.service.scene import Serve, ServiceScene, head_with, serve_config, serving, starting
from trimtab.model.meta import moment
from trimtab.planning.plan import Create, Recheck
from trimtab.planning.requests import HttpSend, SecretKey
from trimtab.ray.dashboard.serve import METRICS_PATH
from trimtab.ray.service.retirement import DELETE_AFTER


def holds(status, type):
    return any((each["type"], each["status"]) == (type, "True") for each in status.get("conditions", ()))


def test_the_first_cluster_is_named_before_it_is_made_and_serves_before_it_is_promoted():
    scene = starting(Serve("DEPLOYING"))
    first = scene.pending
    made = next(n for n, each in enumerate(scene.writes) if isinstance(each, Create))
    assert scene.writes[made - 1].changes["status"]["pendingServiceStatus"] == {"rayClusterName": first.name}
    assert (scene.reason("Ready"), scene.reason(), scene.services) == ("Initializing", "Deploying", {})
    first.serve.status = "RUNNING"
    assert (scene.settle().active, scene.pending, scene.leads_to) == (first, None, {first.name})
    assert (scene.status["serviceStatus"], scene.status["numServeEndpoints"]) == ("Running", 2)
    assert scene.status["activeServiceStatus"]["applicationStatuses"] == {"shop": {"status": "RUNNING"}}
    assert (scene.reason("UpgradeInProgress"), first.serve.versions) == ("NoPendingCluster", ["v1"])


def test_the_services_turn_when_the_new_cluster_runs_and_only_it_gets_the_new_config():
    scene = serving().edit(serveConfigV2=serve_config("v2")).upgrade(status="DEPLOYING")
    old, new = scene.active, scene.pending
    assert (scene.leads_to, scene.reason("UpgradeInProgress")) == (
        {old.name},
        "BothActivePendingClustersExist",
    )
    new.serve.status = "RUNNING"
    assert (scene.settle().active, scene.leads_to) == (new, {new.name})
    assert (old.serve.versions, new.serve.versions) == (["v1"], ["v2"])


def test_running_applications_are_not_enough_without_an_endpoint():
    scene = serving(excludeHeadPodFromServeSvc=True).upgrade(status="DEPLOYING")
    new = scene.pending
    new.edit_pod(new.workers[0], {"status": {"conditions": []}})
    new.serve.status = "RUNNING"
    assert (scene.settle().pending, scene.reason()) == (new, "NoEndpoints")


def test_every_declared_application_must_run():
    scene = serving().edit(serveConfigV2=serve_config("v1") + "- name: till\n").upgrade(status="DEPLOYING")
    serve = scene.pending.serve
    serve.status, serve.config = "RUNNING", {"applications": [{"name": "shop"}]}
    assert scene.settle().pending
    assert "application till is NOT_STARTED" in scene.message()


def test_a_further_edit_replaces_the_trial_and_a_return_ends_it():
    scene = serving().upgrade(status="DEPLOYING")
    old, second = scene.active, scene.pending
    third = scene.upgrade("shop:3", status="DEPLOYING").pending
    assert third is not second and list(scene.hosts) == [old.name, third.name]
    assert not any(holds(each, "UpToDate") for each in scene.statuses)
    assert (list(scene.edit(head_with()).settle().hosts), scene.reason()) == ([old.name], "UpToDate")


@pytest.mark.parametrize("begin", [ServiceScene, lambda: serving().edit(head_with(image="shop:2"))])
def test_whoever_waits_for_up_to_date_finds_the_services_turned(begin):
    scene = begin().settle()
    promotion = [each for each in scene.writes if each.why.endswith("takes over")][-1]
    assert not holds(promotion.changes["status"], "UpToDate")
    assert scene.reason() == "UpToDate"


def test_a_deleted_cluster_is_replaced():
    scene = serving()
    lost = scene.hosts.pop(scene.active.name)
    assert scene.settle().leads_to == {scene.active.name} != {lost.name}
    assert not any(holds(each, "UpToDate") for each in scene.statuses if "activeServiceStatus" not in each)


def test_a_paused_service_does_not_pass_for_up_to_date():
    scene = serving().annotate({"trimtab/paused": "true"}).upgrade()
    assert (scene.reason(), scene.reason("Ready")) == ("Paused", "NonZeroServeEndpoints")


@pytest.mark.parametrize(("spec", "stay"), [({}, 62), ({"rayClusterDeletionDelaySeconds": 0}, 12)])
def test_the_old_cluster_goes_at_its_time_whoever_leads(spec, stay):
    scene = serving().edit(**spec)
    old = scene.active
    due = moment(scene.upgrade().hosts[old.name].annotations[DELETE_AFTER.key])
    assert due == pytest.approx(scene.now + stay, abs=1)
    assert old.name in scene.restart_operator().settle(after=stay - 1).hosts
    assert (scene.writes, scene.plan().wake_at) == ([], due)
    assert old.name not in scene.settle(after=2).hosts


@pytest.mark.parametrize(("in_flight", "wait"), [(0, 3), (1, 300)])
def test_a_request_in_flight_holds_it_until_the_drain_timeout(in_flight, wait):
    scene = serving()
    old = scene.active
    old.serve.in_flight = 1
    assert old.name in scene.upgrade().settle(after=100).hosts
    old.serve.in_flight = in_flight
    assert old.name not in scene.settle(after=wait).hosts


def test_requests_in_flight_are_asked_for_with_the_clusters_token():
    scene = serving(cluster={"authOptions": {"mode": "token", "secretName": "mine"}})
    scene.active.serve.in_flight = 1
    requests = scene.upgrade().settle(after=100).plan().requests
    tokens = {ask.token for ask in requests if ask.path == METRICS_PATH}
    assert tokens == {SecretKey("mine", "auth_token")}


def test_a_deletion_is_confirmed_against_the_api_server():
    scene = serving().upgrade(status="DEPLOYING")
    del scene.service["status"]["pendingServiceStatus"]
    scene.edit(head_with()).service["metadata"]["annotations"].clear()
    scene.results = {}
    (confirmation, *_), (deletion,) = filter(None, scene.plan().stages)
    assert isinstance(confirmation, Recheck) and deletion.why == "it never served"


def test_a_new_leader_writes_and_sends_nothing():
    scene = serving().restart_operator()
    scene.now += 100
    decided = scene.plan()
    assert (actions(decided), decided.status) == (actions(decided, Recheck), scene.status)
    assert not any(isinstance(each, HttpSend) for each in decided.actions)
    assert (scene.settle().writes, scene.active.serve.versions) == ([], ["v1"])


def test_a_head_that_forgot_gets_its_own_config_again_even_when_the_spec_has_moved_on():
    scene = serving().edit(serveConfigV2=serve_config("v2")).upgrade(status="DEPLOYING").restart_operator()
    scene.active.serve.config = None
    assert scene.settle(after=11).active.serve.versions == ["v1", "v1"]
