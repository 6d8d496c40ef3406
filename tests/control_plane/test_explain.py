"""`trimtab explain` and `trimtab status` as processes, against a real API server."""

import json
import os
import subprocess

import pytest
import yaml

from tests.support.manifests import group, ray_cluster, template
from tests.support.operator import TRIMTAB
from tests.support.waiting import eventually

NOWHERE = group(replicas=1, template=template(nodeSelector={"disk": "none"}))


def trimtab(kube, *arguments, kubeconfig=None):
    env = os.environ | {"KUBECONFIG": str(kubeconfig or kube.box.kubeconfig)}
    command = [*TRIMTAB, *arguments, "-n", kube.namespace]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)


def reader_of(kube, resources, path):
    """A kubeconfig that may read these resources in the test's namespace, and nothing else."""
    kube.kubectl("create", "role", "reader", "--verb=get,list", f"--resource={resources}")
    account = f"--serviceaccount={kube.namespace}:default"
    kube.kubectl("create", "rolebinding", "reader", "--role=reader", account)
    config = yaml.safe_load(kube.box.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": kube.kubectl("create", "token", "default").strip()}
    path.write_text(yaml.safe_dump(config))
    return path


def test_explain_with_and_without_rights_and_an_operator(kube, start_operator, tmp_path):
    operator = start_operator()
    kube.create(ray_cluster(groups=[NOWHERE]))
    message = kube.wait_reason("Unschedulable")
    [worker] = kube.workers()

    text = trimtab(kube, "explain", "raycluster/demo").stdout
    assert f"├─ Pod {worker}" in text and "Service demo-head-svc" in text
    assert "Cause: Unschedulable" in text and "PodScheduled: 0/5 nodes" in text and "Notes" not in text

    limited = reader_of(kube, "rayclusters,pods", tmp_path / "kubeconfig")
    report = json.loads(trimtab(kube, "explain", "raycluster/demo", "-o", "json", kubeconfig=limited).stdout)
    assert message == f"{report['cause']['summary']} Next step: {report['cause']['nextStep']}"
    assert "Cannot read events: you are not allowed to." in report["notes"]
    refused = trimtab(kube, "status", "-A", kubeconfig=limited)
    assert refused.returncode == 1 and "cannot list rayclusters.ray.io" in refused.stderr

    operator.stop()
    evicted = {"phase": "Failed", "reason": "Evicted", "message": "No disk."}
    kube.patch("pods", f"{kube.head()}/status", {"status": evicted})
    assert "was evicted: No disk." in trimtab(kube, "explain", "raycluster/demo").stdout
    assert len(kube.pods()) == 2


def test_explain_names_what_does_not_exist(kube):
    result = trimtab(kube, "explain", "raycluster/nothing")
    assert result.returncode == 1 and "there is no RayCluster nothing" in result.stderr


@pytest.mark.slow
def test_status_lists_and_then_follows(kube, operator, tmp_path):
    kube.create(ray_cluster("good"))
    kube.create(ray_cluster("bad", groups=[NOWHERE]))
    kube.wait_ready("good")
    kube.wait_reason("Unschedulable", "bad")
    output = tmp_path / "output"

    def last_row(name):
        rows = [" ".join(line.split()) for line in output.read_text().splitlines()]
        return [row for row in rows if row.startswith(f"{kube.namespace} raycluster/{name} ")][-1]

    command = [*TRIMTAB, "status", "-A", "--watch", "--kubeconfig", kube.box.kubeconfig]
    with output.open("w") as sink, subprocess.Popen(command, stdout=sink) as watcher:
        try:
            eventually(lambda: "True 2/2 workers" in last_row("good"))
            assert "False 0/1 workers" in last_row("bad") and "Unschedulable: Pod bad-" in last_row("bad")
            kube.scale(0, "bad")
            kube.delete("rayclusters", "good")
            eventually(lambda: "True 0/0 workers" in last_row("bad") and last_row("good").endswith("Deleted"))
        finally:
            watcher.terminate()
