"""RayJob and RayCronJob against a real API server. No Ray runs here, so no dashboard ever answers."""

import itertools
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
import yaml

from tests.support import conditions
from tests.support.audit import Audit
from tests.support.kube import Kube
from tests.support.manifests import ray_cluster, ray_cron_job, ray_job, template
from tests.support.operator import ROOT, install_crds
from tests.support.waiting import eventually
from tests.support.webhook import mutating
from trimtab.model.meta import timestamp
from trimtab.ray.api.job import job_crd

HANG = """
import socket
listener, held = socket.create_server(("0.0.0.0", 8265), backlog=1024), []
print("listening", flush=True)
while True:
    held.append(listener.accept()[0])
    if len(held) == 200:
        print("200 are held", flush=True)
"""


@contextmanager
def hung_dashboards(sandbox):
    """Every simulated pod's address is local to the sandbox's own network."""
    if sandbox.fallback_reason:
        pytest.skip(f"NO NETWORK OF ITS OWN: {sandbox.fallback_reason}")
    command = sandbox.command([sys.executable, "-c", HANG])
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "listening\n"
            yield server.stdout
        finally:
            server.kill()


@pytest.mark.slow
def test_200_jobs_whose_dashboards_hang_do_not_delay_a_cluster(sandbox, kube, operator):
    def seconds_until_ready(name):
        began = time.monotonic()
        kube.create(ray_cluster(name))
        kube.wait_ready(name)
        return time.monotonic() - began

    def all_are_unheard():
        verdicts = [conditions.find(job["status"], "Ready") for job in kube.list("rayjobs")]
        return sum("(TimeoutError)" in each["message"] for each in verdicts) == 200

    seconds_until_ready("host")
    alone = seconds_until_ready("alone")
    with hung_dashboards(sandbox) as report:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(kube.create, (ray_job(f"job-{n}", on="host") for n in range(200))))
        assert report.readline() == "200 are held\n"
        eventually(all_are_unheard, 90, every=1)
        audit = Audit(sandbox)
        beside = seconds_until_ready("beside")
        # Not one pass of a job is waiting on its dashboard, so none can be in a cluster's way.
        metrics = operator.fetch("/metrics")[1]
        assert 'trimtab_queue_depth{kind="RayCluster"} 0.0' in metrics
        passes = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if 'kind="RayJob"' in line)
        quick = passes['trimtab_pass_seconds_bucket{kind="RayJob",le="2.5"}']
        assert float(quick) > 0.9 * float(passes['trimtab_pass_seconds_count{kind="RayJob"}'])
        assert [call for call in audit.calls() if call.resource.startswith("rayjobs")] == []
        assert audit.matching("get", "secrets") == []
    print(f"a cluster is ready in {alone:.2f} s alone, and in {beside:.2f} s beside 200 hung jobs")
    kube.request("DELETE", "rayclusters")
    kube.request("DELETE", "rayjobs")
    eventually(lambda: not kube.list("rayjobs"), 60)


def test_start_params_get_no_default_and_yet_a_go_webhooks_null_is_admitted(kube, tmp_path):
    patch = [
        {"op": "add", "path": "/spec/rayClusterSpec/headGroupSpec/rayStartParams", "value": None},
        {"op": "add", "path": "/spec/entrypoint", "value": "mutated"},
    ]
    with mutating(kube, tmp_path, patch):
        names = (f"job-{n}" for n in itertools.count())
        made = eventually(
            lambda: (job := kube.create(ray_job(next(names))))["spec"]["entrypoint"] == "mutated" and job, 20
        )
    assert (
        "rayStartParams"
        not in kube.get("rayjobs", made["metadata"]["name"])["spec"]["rayClusterSpec"]["headGroupSpec"]
    )
    with pytest.raises(AssertionError, match="must be of type string"):
        kube.create(ray_cluster(head={"rayStartParams": {"num-cpus": 1}}))


def test_a_ports_protocol_is_filled_in_and_the_rest_of_a_template_passes_through(kube):
    own = template(container={"ports": [{"containerPort": 1, "novel": 1}], "novel": 2}, novel=3)
    made = kube.create(ray_cluster(head={"template": own}))
    own["spec"]["containers"][0]["ports"][0]["protocol"] = "TCP"
    assert made["spec"]["headGroupSpec"]["template"] == own


def test_a_quota_refusal_is_the_jobs_own_message_and_explain_shows_it(kube, operator):
    kube.kubectl("create", "quota", "tight", "--hard=pods=0")
    kube.create(yaml.safe_load((ROOT / "examples/rayjob.yaml").read_text()))
    eventually(lambda: "exceeded quota: tight" in kube.job("squares")["message"])
    explained = kube.trimtab("explain", "rayjob/squares")
    assert "Cause: QuotaExceeded" in explained and "RayCluster squares-" in explained

    kube.patch("resourcequotas", "tight", {"spec": {"hard": {"pods": "5"}}})
    kube.wait_job("squares", jobDeploymentStatus="Running")
    kube.patch("rayjobs", "squares", {"spec": {"suspend": True}})
    kube.wait_job("squares", jobDeploymentStatus="Suspended", failed=0)
    kube.kubectl("delete", "rayjob", "squares", "--cascade=foreground", "--timeout=30s")


def test_the_latest_missed_run_of_a_cron_job_is_made_once(kube, start_operator):
    kube.create(yaml.safe_load((ROOT / "examples/raycronjob.yaml").read_text()))
    made = kube.create(ray_cron_job(schedule="0 0 1 1 *", job=ray_job(on="elsewhere")))
    now = datetime.fromisoformat(made["metadata"]["creationTimestamp"])
    long_ago = timestamp((now - timedelta(days=2000)).timestamp())
    kube.patch("raycronjobs", "cron/status", {"status": {"lastScheduleTime": long_ago}})
    start_operator()
    new_year = now.replace(month=1, day=1, hour=0, minute=0, second=0).timestamp()

    def status(name):
        return kube.get("raycronjobs", name)["status"]

    eventually(lambda: status("cron")["conditions"][0]["reason"] == "RayClusterNotFound")
    assert status("cron")["lastScheduleTime"] == timestamp(new_year)
    assert [job["metadata"]["name"] for job in kube.list("rayjobs")] == [f"cron-{int(new_year) // 60}"]
    eventually(lambda: conditions.holds(status("nightly"), "Ready"))


@pytest.mark.slow
def test_a_kind_whose_crd_comes_late_and_prunes_our_conditions_is_served(sandbox, kube, start_operator):
    for job in json.loads(kube.kubectl("get", "rayjobs", "-A", "-o", "json"))["items"]:
        leftover = Kube(sandbox, job["metadata"]["namespace"])
        leftover.patch("rayjobs", job["metadata"]["name"], {"metadata": {"finalizers": None}})
    kube.kubectl("delete", "crd", "rayjobs.ray.io")
    crd = job_crd()
    del crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"][
        "conditions"
    ]
    try:
        start_operator().wait_ready()
        kube.kubectl("apply", "-f", "-", input=json.dumps(crd))
        kube.wait_for_crds()
        kube.create(ray_job(on="elsewhere"))
        eventually(lambda: "There is no RayCluster elsewhere" in kube.job()["message"])
        audit = Audit(sandbox)
        for number in range(3):
            kube.patch("rayjobs", "job", {"metadata": {"labels": {"poke": str(number)}}})
            time.sleep(0.7)
        assert ("conditions" in kube.job(), audit.matching("patch", "rayjobs/status")) == (False, [])
        assert "Cause: RayClusterNotFound" in kube.trimtab("explain", "rayjob/job")
    finally:
        install_crds(kube)
