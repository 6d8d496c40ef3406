"""A mistake in a `trimtab/…` annotation falls back to what is safe, is named, and stops nothing."""

from dataclasses import replace

import msgspec
import pytest

from tests.support.manifests import group, ray_cluster, ray_job, template
from tests.unit.ray.harness import NOW, ClusterHarness, condition, created, deleted, merged, view
from tests.unit.ray.job.harness import JobHarness
from trimtab.check import reading
from trimtab.check.review import Reviewer
from trimtab.client import causes
from trimtab.client.catalogue import EVERY_KIND
from trimtab.health.loss import NODE_LOSS_GRACE
from trimtab.model import Custom
from trimtab.numaflow.config import Settings as NumaflowSettings
from trimtab.numaflow.kinds import numaflow_kinds
from trimtab.planning import Observed, annotations
from trimtab.ray.cluster.annotations import DISRUPTION_BUDGET, DRAIN_TIMEOUT, MAX_UNAVAILABLE, Share
from trimtab.ray.cluster.planner import ray_cluster_kind
from trimtab.ray.cronjob.planner import ray_cron_job_kind
from trimtab.ray.job.planner import ray_job_kind
from trimtab.ray.service.planner import ray_service_kind
from trimtab.ray.settings import Settings

TYPE, RECREATE = "InvalidAnnotation", {"upgradeStrategy": {"type": "Recreate"}}
RAY_KINDS = (ray_cluster_kind, ray_job_kind, ray_cron_job_kind, ray_service_kind)
KINDS = [*(make(Settings()) for make in RAY_KINDS), *numaflow_kinds(NumaflowSettings())]
BAD_VALUES = [
    ("update-strategy", "rolling"),
    ("update-max-unavailable", "0"),
    ("drain-timeout", "5min"),
    ("drain-timeout", "1e300"),
    ("disruption-budget", "101%"),
    ("disruption-budget", "true"),
    ("protect-head", "yes"),
    ("node-loss-grace", "soon"),
]


class Harness(ClusterHarness):
    def plan(self):
        answers, _ = self._answer_dry_runs()
        return ray_cluster_kind(self.settings).plan(self.observed(results=answers))

    def annotate(self, marks):
        self.cluster = merged(self.cluster, {"metadata": {"annotations": marks}})
        return self


def with_template(marks):
    return ray_cluster(groups=[group(template=template(metadata={"annotations": marks}))])


def review(manifest):
    (read,) = reading.read(msgspec.json.encode(manifest))
    found = Reviewer([entry.crd() for entry in EVERY_KIND], Settings()).review(read)
    return [each.field for each in found.errors], [each.field for each in found.warnings]


@pytest.mark.parametrize(("name", "text"), BAD_VALUES)
def test_a_bad_value_is_named_and_a_lost_head_is_replaced(name, text):
    harness = Harness().settle().annotate({f"trimtab/{name}": text})
    del harness.pods[harness.head]
    decided = harness.settle().plan()
    assert (len(harness.named("head")), condition(decided)["status"]) == (1, "True")
    assert condition(decided, TYPE)["message"].startswith(f"metadata.annotations.trimtab/{name}: ")


@pytest.mark.parametrize(("name", "text"), BAD_VALUES)
def test_check_rejects_a_bad_value(name, text):
    field = f"metadata.annotations.trimtab/{name}"
    assert review(ray_cluster(annotations={f"trimtab/{name}": text})) == ([field], [])


@pytest.mark.parametrize("key", ["trimtab/paused", "trimtab/finish-take-over", "trimtab/drain-timout"])
def test_check_only_warns_of_what_it_used_to_accept(key):
    assert review(ray_cluster(annotations={key: "yes"})) == ([], [f"metadata.annotations.{key}"])


@pytest.mark.parametrize(
    ("setting", "safe"),
    [
        (DRAIN_TIMEOUT, 30 * 86400),
        (DISRUPTION_BUDGET, Share(0)),
        (MAX_UNAVAILABLE, Share(1)),
        (NODE_LOSS_GRACE, 300),
    ],
)
def test_a_bad_value_falls_back_to_the_safe_one_and_is_no_consent(setting, safe):
    bad, good, absent = (
        view({"metadata": {"name": "a", "annotations": marks}}, Custom)
        for marks in ({setting.key: "a bit"}, {setting.key: "2"}, {})
    )
    assert setting.read(bad) == safe != setting.read(absent)
    assert [setting.is_set(each) for each in (bad, good, absent)] == [False, True, False]


def test_misspelt_protections_forbid_every_eviction():
    marks = {"trimtab/protect-head": "ture", "trimtab/disruption-budget": "one"}
    budgets = created(Harness().settle().annotate(marks).plan(), "PodDisruptionBudget")
    assert [each["spec"]["minAvailable"] for each in budgets] == [1, 2]


@pytest.mark.parametrize(("text", "paused"), [("ture", True), ("", True), ("True", True), ("False", False)])
def test_anything_but_false_pauses(text, paused):
    assert Harness().annotate({"trimtab/paused": text}).observed().paused is paused


@pytest.mark.parametrize("text", ["Rolling", "rolling"])
def test_recreate_yields_to_an_annotation_that_may_mean_something_gentler(text):
    harness = Harness(ray_cluster(**RECREATE)).settle().annotate({"trimtab/update-strategy": text})
    harness.cluster["spec"]["headGroupSpec"]["template"] = template("2.61.0-py311")
    assert (deleted(harness.plan()), condition(harness.plan(), TYPE)["status"]) == ([], "True")
    assert review(ray_cluster(annotations={"trimtab/update-strategy": text}, **RECREATE))[0]
    assert deleted(harness.annotate({"trimtab/update-strategy": None}).plan())


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (ray_cluster(annotations={"trimtab/drain-timout": "1m"}), "did you mean trimtab/drain-timeout?"),
        (ray_cluster(annotations={"trimtab.io/protect-head": "true"}), "did you mean trimtab/protect-head?"),
        (ray_cluster(annotations={"trimtab/colour": "red"}), "is not a setting of Trimtab's (it is ignored)"),
        (ray_cluster(annotations={"trimtab/progress-deadline": "1m"}), "no effect here, only on: RayService"),
        (ray_cluster(annotations={"trimtab/init-patience": "1m"}), "only on: Pod template"),
        (ray_cluster(annotations={"trimtab/protect-head": "yes"}), "(the head is protected)"),
        (with_template({"TRIMTAB/init-patience": "5m"}), "did you mean trimtab/init-patience?"),
        (with_template({"trimtab/paused": "true"}), "template.metadata.annotations.trimtab/paused: has no"),
        (with_template({"trimtab/init-patience": "long"}), "is not a duration"),
        (ray_cluster(annotations={f"trimtab/x{n}": "" for n in range(5000)}), "and 17 more"),
    ],
)
def test_the_message_says_what_is_wrong_and_explain_shows_it(manifest, words):
    harness = Harness(manifest).settle()
    (shown,) = causes.warnings(view(harness.cluster, Custom))
    assert (shown.reason, words in shown.summary) == (TYPE, True)


def test_valid_settings_stored_state_and_other_peoples_keys_are_no_mistake():
    manifest = with_template({"trimtab/init-patience": "5m", "sandbox.trimtab/hold": "true"})
    marks = {"trimtab/drain-timeout": "1m", "trimtab/fields": "{}", "trimtab.example.com/team": "a"}
    assert condition(Harness(manifest).annotate(marks).settle().plan(), TYPE) is None


def test_one_warning_then_rest_and_the_condition_goes_when_corrected():
    harness = Harness().settle().annotate({"trimtab/drain-timeout": "5min"})
    assert harness.plan().warning.reason == TYPE
    harness.settle().now += 100
    assert (harness.plan().warning, harness.plan().status) == (None, harness.cluster["status"])
    harness.annotate({"trimtab/drain-timeout": "5m"}).settle().settle()
    assert (condition(harness.plan(), TYPE), "causes" in harness.cluster["status"]) == (None, False)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.resource.kind)
def test_every_kind_reports_a_mistake(kind):
    metadata = {"name": "a", "namespace": "team", "annotations": {"trimtab/paused": "yes"}}
    decided = kind.plan(Observed(view({"metadata": metadata}, Custom), NOW))
    assert "(the object is paused)" in condition(decided, TYPE)["message"]
    assert "trimtab/paused" in decided.warning.message


def test_each_setting_names_places_that_exist():
    places = [annotations.POD_TEMPLATE, *(kind.resource.kind for kind in KINDS)]
    named = {place for each in annotations.settings() for place in each.on.split(", ")}
    assert named - {*places, annotations.EVERY_KIND} == set()


def job_plan(harness):
    return ray_job_kind(harness.settings).plan(harness.observed())


@pytest.mark.parametrize("corrected", ["5m", None])
def test_a_job_with_a_bad_setting_runs_and_its_correction_reaches_the_cluster(corrected):
    key = DRAIN_TIMEOUT.key
    harness = JobHarness(ray_job(annotations={key: "5min", "trimtab.io/paused": "true"})).run()
    assert (harness.phase, condition(job_plan(harness), TYPE)["status"]) == ("Running", "True")
    harness.job = merged(harness.job, {"metadata": {"annotations": {key: corrected}}})
    marks = harness.settle().cluster.cluster["metadata"]["annotations"]
    assert (marks.get(key), "trimtab.io/paused" in marks) == (corrected, False)


def test_a_setting_for_a_cluster_has_no_effect_on_a_job_that_selects_one():
    manifest = ray_job(on="demo", annotations={"trimtab/protect-head": "true"})
    harness = JobHarness(manifest, selected=ray_cluster()).run()
    assert "spec.clusterSelector" in condition(job_plan(harness), TYPE)["message"]
    assert "trimtab/protect-head" not in harness.cluster.cluster["metadata"]["annotations"]


def test_under_a_crd_that_drops_conditions_other_status_writes_repeat_no_warning():
    harness = JobHarness(ray_job(annotations={"trimtab/drain-timeout": "5min"})).run()
    del harness.job["status"]["conditions"]
    assert job_plan(harness).warning.reason == TYPE
    del harness.job["status"]["rayClusterStatus"]
    assert ray_job_kind(Settings()).plan(replace(harness.observed(), now=NOW + 1)).warning is None


@pytest.mark.parametrize(
    "edit", [{"activeDeadlineSeconds": 0}, {"backoffLimit": "many"}, {"rayClusterSpec": None}]
)
def test_a_job_that_is_edited_into_an_invalid_one_keeps_its_cluster(edit):
    harness = JobHarness(ray_job(shutdownAfterJobFinishes=True)).run().edit(**edit).settle(after=60)
    assert (harness.phase, condition(harness.cluster.plan())["status"]) == ("Running", "True")
