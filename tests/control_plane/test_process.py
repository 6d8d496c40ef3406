"""The operator's process: its endpoints, its credentials, and what it survives."""

import json
import sys
import time

import pytest

from tests.support.audit import Audit
from tests.support.kube import Kube
from tests.support.manifests import ray_cluster
from tests.support.operator import ACCOUNT, LEASE, NAMESPACE, install_crds, new_token
from tests.support.proxy import Proxy
from tests.support.waiting import eventually


def test_it_takes_kuberays_flags_serves_its_endpoints_and_gives_up_the_lease(sandbox, kube, start_operator):
    flags = ["--enable-leader-election=true", f"--leader-election-namespace={NAMESPACE}", "-qps=50"]
    flags += [
        "--burst=100",
        "--reconcile-concurrency=1",
        "--feature-gates=RayCronJob=true,RayClusterMTLS=true",
    ]
    operator = start_operator(*flags)
    kube.create(ray_cluster())
    kube.wait_ready()
    assert operator.fetch("/healthz") == operator.fetch("/readyz") == (200, "ok\n")
    assert "trimtab_leading 1.0" in operator.fetch("/metrics")[1]

    leases = Kube(sandbox, NAMESPACE)
    assert leases.get("leases", LEASE)["spec"]["holderIdentity"]
    assert operator.stop() == 0
    assert not leases.get("leases", LEASE)["spec"]["holderIdentity"]
    assert operator.log("warning", "error") == []


def test_it_leaves_other_namespaces_alone(kube, operator):
    elsewhere = kube.in_new_namespace()
    elsewhere.create(ray_cluster())
    kube.create(ray_cluster())
    kube.wait_ready()
    assert elsewhere.status() == {}
    elsewhere.delete("rayclusters", "demo")


def test_no_change_is_lost_to_a_restarted_api_server_and_the_watches_that_it_expires(
    sandbox, kube, start_operator
):
    with Proxy(sandbox) as proxy:
        operator = start_operator("--log-level=debug", server=proxy.url)
        kube.create(ray_cluster())
        kube.wait_ready()
        victim, survivor = kube.workers()

        proxy.deafen_watches()
        time.sleep(0.2)
        kube.delete("pods", victim, gracePeriodSeconds=0)
        kube.scale(3)
        sandbox.restart_api_server()  # Its successor cannot replay what we missed.

        # A watch that returns before the roles are loaded gets a 403 instead of its 410.
        eventually(lambda: operator.logged("the watch expired") or operator.logged("may not list and watch"))
        eventually(lambda: len(kube.workers()) == 3)
        kube.wait_ready()
        assert survivor in kube.workers()
        assert operator.running


def test_a_missing_crd_gets_the_command_that_installs_it(kube, start_operator):
    kube.kubectl("delete", "crd", "rayclusters.ray.io")
    try:
        operator = start_operator()
        remedy = "trimtab crds | kubectl apply -f -"
        eventually(lambda: operator.logged(remedy))
        code, body = operator.fetch("/readyz")
        assert code == 503
        assert remedy in body
        assert operator.fetch("/healthz")[0] == 200
    finally:
        install_crds(kube)
    kube.create(ray_cluster())
    kube.wait_ready()


@pytest.mark.slow
def test_a_revoked_token_is_replaced_from_the_exec_plugin(sandbox, kube, start_operator, tmp_path):
    accounts, credential = Kube(sandbox, NAMESPACE), tmp_path / "credential.json"
    api_version = "client.authentication.k8s.io/v1"

    def issue(token):
        body = {"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": token}}
        credential.write_text(json.dumps(body))

    # A token that is bound to a Secret dies with it.
    accounts.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "binding"}})
    bound = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": "binding"}}}
    issue(accounts.request("POST", "serviceaccounts", f"{ACCOUNT}/token", json=bound)["status"]["token"])
    program = ["-c", "import sys; print(open(sys.argv[1]).read())", str(credential)]
    plugin = {
        "apiVersion": api_version,
        "command": sys.executable,
        "args": program,
        "interactiveMode": "Never",
    }
    operator = start_operator(user={"exec": plugin})
    kube.create(ray_cluster())
    kube.wait_ready()

    accounts.delete("secrets", "binding")
    eventually(lambda: "Unauthorized" in str(operator.log("warning")))
    audit = Audit(sandbox)
    issue(new_token(sandbox))
    kube.scale(3)
    kube.wait_ready()
    assert len(audit.matching("create", "pods")) == 1
