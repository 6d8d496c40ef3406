"""Which job a RayCronJob makes, and what its annotations add."""

import pytest

from tests.support.manifests import ray_cron_job, ray_job
from tests.unit.ray.harness import NOW, actions, condition, created, merged, view
from trimtab.model.core import Custom
from trimtab.model.meta import timestamp
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Create, Delete, Patch, Recheck
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.cronjob.planner import TICK, plan
from trimtab.ray.cronjob.spec import FAILURE_HISTORY, ON_OVERLAP, START_DEADLINE, SUCCESS_HISTORY
from trimtab.ray.settings import Settings


class CronJobHarness:
    """Made on the hour. Its jobs are known by their minutes since then."""

    def __init__(self, annotations=None, settings=None, **fields):
        identity = {"namespace": "team", "uid": "cron-uid", "creationTimestamp": timestamp(NOW)}
        self.cron = merged(ray_cron_job(annotations=annotations, **fields), {"metadata": identity})
        self.settings, self.now, self.jobs, self.unavailable = settings or Settings(), NOW, {}, {}

    def plan(self):
        jobs = {RAY_JOB: [view(each, Custom) for each in self.jobs.values()]}
        observed = Observed(view(self.cron, Custom), self.now, children=jobs, unavailable=self.unavailable)
        return plan(observed, self.settings)

    def step(self):
        changes = actions(self.plan(), Create | Patch | Delete)
        for change in changes:
            if isinstance(change, Patch):
                self.cron = merged(self.cron, change.changes)
            elif isinstance(change, Delete):
                del self.jobs[minute_of(change)]
            else:
                assert minute_of(change) not in self.jobs
                self.jobs[minute_of(change)] = change.body
        return changes

    def until(self, minute):
        self.now = NOW + minute * 60
        assert any(not self.step() for _ in range(10)), "it does not come to rest"
        return sorted(self.jobs)

    def report(self, minute, phase, ready=None):
        self.jobs[minute]["status"] = {"jobDeploymentStatus": phase, "conditions": [ready] if ready else []}

    @property
    def ready(self):
        return condition(self.plan())


def minute_of(change):
    return int(change.key.name.removeprefix("cron-")) - int(NOW) // 60


def test_a_tick_makes_kuberays_job():
    harness = CronJobHarness({"trimtab/node-loss-grace": "1m", ON_OVERLAP.key: "Allow"})
    assert (harness.until(0.9), harness.plan().wake_at, harness.ready["status"]) == ([], NOW + 60, "True")
    harness.now = NOW + 60
    assert [type(each) for each in actions(harness.plan())] == [Recheck, Create]
    (job,) = created(harness.plan(), "RayJob")
    assert (job["metadata"]["name"], job["spec"]) == ("cron-30000001", ray_job()["spec"])
    assert job["metadata"]["labels"] == {"ray.io/cronjob-name": "cron"}
    annotations = {"trimtab/node-loss-grace": "1m", TICK.key: timestamp(NOW + 60)}
    assert "trimtab/node-loss-grace" in job["metadata"]["annotations"].pop("trimtab/fields")
    assert job["metadata"]["annotations"] == annotations


def test_a_misspelt_policy_neither_overlaps_nor_replaces_a_run():
    harness = CronJobHarness({ON_OVERLAP.key: "replace"})
    assert (harness.until(1), harness.until(2)) == ([1], [1])


def test_a_bad_deadline_or_limit_skips_no_run_and_deletes_no_job():
    harness = CronJobHarness({START_DEADLINE.key: "0", FAILURE_HISTORY.key: "-1"})
    assert harness.until(1.5) == [1]
    harness.report(1, "Failed")
    assert harness.until(2.5) == [1, 2]


@pytest.mark.parametrize("corrected", ["5m", None])
def test_a_corrected_setting_reaches_the_jobs_that_are_unfinished(corrected):
    key = "trimtab/drain-timeout"
    harness = CronJobHarness({key: "5min"})
    harness.until(1), harness.until(2), harness.report(1, "Complete")
    harness.cron = merged(harness.cron, {"metadata": {"annotations": {key: corrected}}})
    (patch,) = actions(harness.plan())
    assert (minute_of(patch), patch.changes["metadata"]["annotations"][key]) == (2, corrected)


def test_downtime_brings_no_flood():
    assert CronJobHarness().until(100_000.5) == [100_000]


def test_a_job_that_was_deleted_is_not_made_again():
    harness = CronJobHarness()
    assert harness.until(1) == [1]
    harness.jobs.clear()
    assert harness.until(1.5) == []


def test_after_a_crash_the_tick_is_recorded_before_its_job_is_cleared_away():
    harness = CronJobHarness({SUCCESS_HISTORY.key: "0"})
    harness.now = NOW + 60
    harness.step()
    harness.report(1, "Complete")
    assert [type(each) for _ in range(3) for each in harness.step()] == [Patch, Delete]
    assert harness.cron["status"]["lastScheduleTime"] == timestamp(NOW + 60)


def test_a_new_schedule_does_not_ask_for_a_name_that_is_taken():
    harness = CronJobHarness()
    harness.until(1)
    harness.cron["spec"]["schedule"] = "@every 90s"
    assert (harness.until(1.5), harness.until(3)) == ([1], [1, 3])


@pytest.mark.parametrize("text", ["", "soon", "2027-01-15T08:01:00.5Z", "2999-01-01T00:00:00Z"])
def test_an_edited_timestamp_on_a_job_stops_nothing(text):
    harness = CronJobHarness()
    harness.now = NOW + 60
    harness.step()
    harness.jobs[1]["metadata"]["annotations"][TICK.key] = text
    assert (harness.until(1.5), harness.until(2)) == ([1], [1, 2])


def test_a_suspended_schedule_starts_nothing():
    harness = CronJobHarness(suspend=True)
    assert (harness.until(5), harness.ready["reason"], harness.plan().wake_at) == ([], "Suspended", None)
    harness.cron["spec"]["suspend"] = False
    assert harness.until(5.5) == [5]


@pytest.mark.parametrize(("fields", "hours"), [({}, 7), ({"timeZone": "Europe/Paris"}, 15)])
def test_the_zone_is_the_specs_or_else_the_operators(fields, hours):
    harness = CronJobHarness(settings=Settings(time_zone="Asia/Tokyo"), schedule="@daily", **fields)
    assert harness.plan().wake_at == NOW + hours * 3600


@pytest.mark.parametrize(
    ("policy", "phase", "jobs", "reason"),
    [
        ("Allow", "Running", [1, 2], "Scheduled"),
        ("Forbid", "Running", [1], "RunDelayed"),
        ("Forbid", "Suspended", [1], "RunDelayed"),
        ("Forbid", "Failed", [1, 2], "Scheduled"),
        ("Replace", "Running", [2], "Scheduled"),
        ("Replace", "Complete", [1, 2], "Scheduled"),
    ],
)
def test_the_concurrency_policy(policy, phase, jobs, reason):
    harness = CronJobHarness({ON_OVERLAP.key: policy})
    harness.until(1)
    harness.report(1, phase)
    assert (harness.until(2), harness.ready["reason"]) == (jobs, reason)


def test_a_replacement_waits_until_the_old_job_has_gone():
    harness = CronJobHarness({ON_OVERLAP.key: "Replace"})
    harness.until(1)
    harness.jobs[1]["metadata"]["deletionTimestamp"] = timestamp(NOW + 120)
    assert (harness.until(2), harness.ready["reason"]) == ([1], "RunDelayed")


@pytest.mark.parametrize(("late", "jobs", "reason"), [(0.5, [1], "Scheduled"), (0.6, [], "RunMissed")])
def test_the_starting_deadline(late, jobs, reason):
    harness = CronJobHarness({START_DEADLINE.key: "30s"})
    assert (harness.until(1 + late), harness.ready["reason"]) == (jobs, reason)
    assert harness.until(2) == [*jobs, 2]


@pytest.mark.parametrize(
    ("annotations", "kept"),
    [
        ({}, [1, 2, 3, 4, 5]),
        ({SUCCESS_HISTORY.key: "1"}, [1, 3, 4, 5]),
        ({FAILURE_HISTORY.key: "1"}, [1, 2, 4, 5]),
        ({SUCCESS_HISTORY.key: "0", FAILURE_HISTORY.key: " 0 "}, [1]),
    ],
)
def test_the_history_limits(annotations, kept):
    harness = CronJobHarness(annotations)
    for minute, phase in enumerate(["Running", "Complete", "ValidationFailed", "Complete", "Failed"], 1):
        harness.until(minute)
        harness.report(minute, phase)
    assert harness.until(5.5) == kept


@pytest.mark.parametrize(("of_job", "of_cron"), [("Submitting", "Scheduled"), ("HeadLost", "HeadLost")])
def test_the_newest_jobs_fault_shows(of_job, of_cron):
    harness = CronJobHarness()
    harness.until(1)
    harness.report(1, "Running", {"type": "Ready", "status": "False", "reason": of_job, "message": "So."})
    assert harness.ready["reason"] == of_cron


def test_without_the_rayjob_api_it_says_so():
    harness = CronJobHarness()
    harness.unavailable[RAY_JOB] = "It is not installed."
    assert (harness.until(1), harness.ready["reason"]) == ([], "ApiUnavailable")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "n" * 37}, "metadata.name"),
        ({"schedule": "often"}, "spec.schedule"),
        ({"timeZone": "Paris"}, "spec.timeZone"),
        ({"job": ray_job(backoffLimit=-1)}, "spec.jobTemplate.backoffLimit"),
        ({"job": ray_job(backoffLimit="1")}, "spec.jobTemplate.backoffLimit"),
        ({"job": ray_job(runtimeEnvYAML="[")}, "spec.jobTemplate.runtimeEnvYAML"),
    ],
)
def test_the_field_is_named_and_no_job_is_made(fields, field):
    harness = CronJobHarness(**fields)
    assert (harness.until(1), harness.ready["reason"]) == ([], "InvalidSpec")
    assert harness.ready["message"].startswith(f"{field}: ")
