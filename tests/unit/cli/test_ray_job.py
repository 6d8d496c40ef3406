"""`trimtab explain` and `trimtab status` for a RayJob."""

import asyncio
from dataclasses import dataclass

import msgspec
import pytest

from tests.unit.ray.harness import NOW, view
from tests.unit.ray.job.harness import JobHarness, bad_image, job_harness, pending, starting, with_head
from trimtab.cli.explain import render
from trimtab.cli.status import row_of
from trimtab.client.catalogue import KINDS
from trimtab.client.explain import explain as explain_with
from trimtab.client.fleet import summarise
from trimtab.client.inspector import Inspector
from trimtab.kube.api import Api
from trimtab.kube.transport import Reply
from trimtab.model.core import Custom
from trimtab.model.pod import POD
from trimtab.ray.job.submitter import SUBMITTER_POD

ENTRIES = {entry.kind.resource.kind: entry for entry in KINDS}


@dataclass
class Server:
    harness: JobHarness
    forbidden: str = ""

    async def send(self, request):
        assert request.method == "GET"
        plural, observed = request.path.rpartition("/")[2], self.harness.observed()
        if plural == self.forbidden:
            return Reply(403, b'{"message": "forbidden"}')
        of_cluster = request.query.get("labelSelector", "").startswith("ray.io/cluster")
        kinds = [kind for kind in observed.children if kind.plural == plural and (kind == POD) == of_cluster]
        items = [each for kind in kinds for each in observed.children[kind]]
        items += observed.nodes.values() if plural == "nodes" else ()
        return Reply(200, msgspec.json.encode({"metadata": {}, "items": items}))


def explain(harness, forbidden=""):
    inspector = Inspector(
        Api(Server(harness, forbidden)), ENTRIES["RayJob"].kind, view(harness.job, Custom), harness.now
    )
    return asyncio.run(explain_with(inspector, log_lines=30))


def without_image():
    return with_head(starting(), bad_image("ray"), {})


def silent():
    harness = job_harness().run()
    harness.ray.silent_since = NOW
    return harness.settle(after=10)


def test_explain_follows_the_job_to_its_clusters_pods():
    harness = without_image()
    text = "\n".join(render(explain(harness)))
    assert "Cause: ImagePullFailed" in text
    assert f"Pod {harness.cluster.head}  ray: ErrImagePull" in text
    assert f"Status of pod {harness.cluster.head}" in text


def test_explain_sees_the_submitters_fault_before_the_operator_does():
    harness = job_harness().settle().add_submitter_pod(pending("InvalidImageName"))
    template = harness.submitter["spec"]["template"]
    harness.children[SUBMITTER_POD]["job-pod"]["metadata"]["labels"] = template["metadata"]["labels"]
    report = explain(harness)
    assert report.seen_now.reason == "ImagePullFailed"
    assert "Status of pod job-pod" in [each.source for each in report.evidence]


@pytest.mark.parametrize(
    ("begin", "forbidden", "reason"),
    [
        (lambda: job_harness().run(), "", "Running"),
        (lambda: job_harness().run(), "pods", "Running"),
        (without_image, "rayclusters", "ImagePullFailed"),
        (silent, "", "DashboardUnreachable"),
        (lambda: job_harness().run().lose_head().settle(), "", "HeadLost"),
        (lambda: job_harness(backoffLimit=-1).settle(), "", "InvalidSpec"),
    ],
)
def test_explain_agrees_with_the_operator(begin, forbidden, reason):
    assert explain(begin(), forbidden).cause.reason == reason


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize(
    ("begin", "ready", "progress", "words"),
    [
        (without_image, "False", "Initializing", "cannot pull image"),
        (lambda: job_harness().settle(), "False", "Running", "Ray does not have job"),
        (lambda: job_harness().run(), "True", "Running", ""),
        (silent, "False", "Running", "has given no answer"),
        (
            lambda: with_head(job_harness().run(), bad_image("ray"), {}),
            "False",
            "Running",
            "cannot pull image",
        ),
        (lambda: job_harness().run().end("SUCCEEDED"), "True", "Complete", ""),
        (lambda: job_harness().run().end("FAILED"), "False", "Failed", "AppFailed: It is over."),
        (
            lambda: job_harness(backoffLimit=-1).settle().edit(backoffLimit=0),
            "False",
            "ValidationFailed",
            "spec.backoffLimit",
        ),
    ],
)
def test_status_is_true_whether_or_not_the_crd_keeps_conditions(begin, ready, progress, words, pruned):
    harness = begin()
    if pruned:
        del harness.status["conditions"]
    row = row_of(summarise(ENTRIES["RayJob"], view(harness.job, Custom)), NOW)
    assert (row.name, row.ready, row.progress) == ("rayjob/job", ready, progress)
    assert words in row.reason and bool(words) == bool(row.reason)
    assert "Next step" not in row.reason


def test_status_does_not_blame_the_operator_for_a_pruned_cron_job():
    subject = view(
        {"metadata": {"name": "c"}, "status": {"lastScheduleTime": "2026-01-01T00:00:00Z"}}, Custom
    )
    row = row_of(summarise(ENTRIES["RayCronJob"], subject), NOW)
    assert (row.ready, row.progress, "CRD" in row.reason) == ("Unknown", "last 2026-01-01T00:00:00Z", True)
