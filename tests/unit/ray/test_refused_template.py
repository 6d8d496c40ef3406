"""An edit with a pod template that only the API server refuses is an invalid edit too."""

from copy import deepcopy

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray import test_last_valid_spec as last_valid
from tests.unit.ray.harness import NOW, actions, condition, created, deleted, view
from trimtab.model import Custom, timestamp
from trimtab.planning.requests import DryRunPod, Outcome, Result
from trimtab.ray.cluster.planner import plan
from trimtab.ray.embedded import ClusterView

COMPLAINT = 'unknown field "spec.containers[0].resouces"'
TYPO, NEW = template(container={"resouces": {"limits": {"cpu": "1"}}}), last_valid.NEW
ROLLING = ray_cluster(annotations={"trimtab/update-strategy": "Rolling"})
RECREATE = ray_cluster(upgradeStrategy={"type": "Recreate"})
DENIED = Result(Outcome.FAILED, NOW, error='admission webhook "policy" denied the request')


class Harness(last_valid.Harness):
    """Its API server knows no field `resouces`. While `admission` is not "open", that is its answer."""

    admission = "open"

    def dry_run(self, pod):
        if self.admission != "open":
            return self.admission
        return Result(Outcome.ANSWERED, self.now, COMPLAINT if "resouces" in str(pod) else "")

    def edit_both(self, template):
        return self.edit({"headGroupSpec": {"template": template}}, template=template)


class PrunedHarness(Harness, last_valid.PrunedHarness):
    pass


def dry_runs(decided):
    return [each for each in decided.requests if isinstance(each, DryRunPod)]


@pytest.mark.parametrize("make", [Harness, PrunedHarness])
def test_a_dead_head_and_worker_are_made_from_the_last_accepted_template(make):
    harness = make().settle().settle().edit_both(NEW).settle().edit_both(TYPO).settle()
    harness.edit_pod(harness.workers[0], {"status": {"phase": "Failed"}})
    del harness.pods[harness.head]
    harness.settle()
    assert (len(harness.pods), last_valid.images(harness)) == (3, {NEW["spec"]["containers"][0]["image"]})


def test_status_names_the_field_and_a_correction_takes_effect_at_once():
    harness = Harness().settle().edit(template=TYPO, replicas=3)
    decided = harness.plan()
    assert condition(decided)["message"].startswith(
        f"spec.workerGroupSpecs[0].template: the API server refuses its pod: {COMPLAINT}. The last valid spec"
    )
    assert (decided.warning.reason, actions(decided)) == ("InvalidRayClusterSpec", [])

    (pod,) = created(harness.settle().edit(template=NEW).plan())
    assert pod["spec"]["containers"][0]["image"] == NEW["spec"]["containers"][0]["image"]
    assert (condition(harness.settle().plan())["status"], dry_runs(harness.plan())) == ("True", [])


def test_a_misspelt_field_that_is_empty_is_refused_too():
    harness = Harness().settle().edit(template=template(container={"resouces": {}}))
    assert condition(harness.plan())["reason"] == "InvalidSpec"


@pytest.mark.parametrize("admission", ["open", DENIED, None], ids=["invalid", "denied", "no answer yet"])
@pytest.mark.parametrize("case", ["Rolling", "Recreate", "broken head", "renamed group"])
def test_nothing_is_removed_until_the_api_server_accepts_the_template(case, admission):
    harness = Harness(deepcopy(RECREATE if case == "Recreate" else ROLLING)).settle()
    record, harness.admission = harness.record, admission
    if case == "broken head":
        harness.edit_pod(harness.head, {"status": {"containerStatuses": [], "conditions": []}})
    if case == "renamed group":
        harness.edit(groupName="renamed")
    accepted = deepcopy(harness).edit_both(NEW)
    decided = harness.edit_both(TYPO).plan()
    assert deleted(decided) == []
    assert decided.status is None or decided.status["lastValidSpec"] == record

    accepted.admission = "open"
    assert deleted(accepted.plan())


def test_no_pod_is_made_from_either_spec_before_the_answer():
    harness = Harness().settle().edit(template=NEW)
    harness.admission = None
    del harness.pods[harness.workers[0]]
    decided = harness.plan()
    assert (actions(decided), decided.status, len(dry_runs(decided))) == ([], None, 1)


def test_a_denied_edit_applies_and_a_pod_that_was_made_from_it_ends_the_dry_runs():
    harness = Harness().settle().edit(template=NEW)
    record, harness.admission = harness.record, DENIED
    decided = harness.settle().plan()
    assert (condition(decided)["status"], harness.record) == ("True", record)
    assert DENIED.error in condition(decided, "PodsUpToDate")["message"]

    assert len(harness.edit(replicas=3).settle().workers) == 3
    assert (dry_runs(harness.plan()), harness.record != record) == ([], True)


def test_only_a_changed_group_of_a_cluster_that_runs_costs_a_dry_run():
    harness = Harness(ray_cluster(groups=[group("a"), group("b", 0)]))
    assert dry_runs(plan(harness.observed(), harness.settings)) == []
    assert dry_runs(harness.settle().edit(replicas=3).plan()) == []
    assert len(dry_runs(harness.edit(template=NEW).plan())) == 1
    assert dry_runs(harness.edit({"suspend": True}).plan()) == []
    assert dry_runs(harness.settle().edit({"suspend": False}).edit_both(template("2.46.0")).plan()) == []


def test_a_first_spec_that_is_refused_too_is_not_called_valid():
    harness = Harness(ray_cluster(groups=[group(replicas=0, template=TYPO)])).settle()
    decided = harness.edit(template=template("2.46.0", container={"resouces": {"a": "b"}})).plan()
    assert condition(decided, "LastValidSpecReady") is None
    assert COMPLAINT in condition(decided, "PodsUpToDate")["message"]


def test_a_parent_and_the_cleanup_of_redis_go_by_the_accepted_head():
    harness = Harness(ray_cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"})).settle()
    harness.edit_both(TYPO).edit({"gcsFaultToleranceOptions": {"redisAddress": "other:6379"}}).settle()
    seen = ClusterView(view(harness.cluster, Custom), harness.observed(), harness.settings)
    assert seen.parsed.spec.gcs_fault_tolerance_options.redis_address == "redis:6379"

    harness.pods.clear()
    harness.cluster["metadata"]["deletionTimestamp"] = timestamp(NOW)
    (job,) = created(harness.plan(), "Job")
    assert "redis:6379" in str(job)
