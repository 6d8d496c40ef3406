import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, actions, condition, created, env
from trimtab.model.core import SECRET
from trimtab.planning.plan import Patch
from trimtab.ray.cluster.features.tls import CERTIFICATE

HEAD, WORKERS = "ray-head-cert-demo", "ray-worker-cert-demo"


def requested(**fields):
    return ClusterHarness(ray_cluster(tlsOptions={"enabled": True}, **fields)).settle()


def issue(harness):
    for certificate in harness.children[CERTIFICATE].values():
        certificate["status"] = {"revision": 1, "conditions": [{"type": "Ready", "status": "True"}]}
    return harness


def fail(harness, name, message):
    ready = {"type": "Ready", "status": "False", "message": message}
    harness.children[CERTIFICATE][name].setdefault("status", {})["conditions"] = [ready]


def make_wait(harness, pod):
    waiting = [{"name": "wait-for-tls-ip-san", "state": {"running": {}}}]
    status = {"phase": "Pending", "initContainerStatuses": waiting, "containerStatuses": [], "conditions": []}
    harness.edit_pod(pod, {"status": status})


def test_pods_wait_for_the_first_issue_and_the_stuck_link_is_named():
    harness = requested()
    fail(harness, "ray-ca-certificate-demo", "Issuer is not ready")
    assert harness.pods == {}
    assert "ray-ca-certificate-demo. It says: Issuer is not ready." in condition(harness.plan())["message"]
    assert len(issue(harness).settle().pods) == 3


def test_each_certificate_names_its_own_live_pods():
    harness = issue(requested()).settle()
    leaving = harness.workers[0]
    harness.terminate(leaving)
    harness.settle()
    for name, pods in ((HEAD, [harness.head]), (WORKERS, set(harness.workers) - {leaving})):
        addresses = sorted(["127.0.0.1", *(harness.pods[pod]["status"]["podIP"] for pod in pods)])
        assert harness.children[CERTIFICATE][name]["spec"]["ipAddresses"] == addresses


def test_a_stalled_reissue_blocks_no_replacement_and_is_named():
    harness = issue(requested()).settle()
    fail(harness, WORKERS, "Fields are not up to date")
    del harness.pods[harness.workers[0]]
    make_wait(harness, harness.workers[0])
    harness.now += 61
    decided = harness.plan()
    assert len(created(decided)) == 1
    assert f"issue Certificate {WORKERS}" in condition(decided)["message"]


def test_a_waiting_pod_is_touched_once_when_its_certificate_is_there():
    harness = issue(requested()).settle()
    make_wait(harness, harness.head)
    assert [patch.key.name for patch in actions(harness.plan(), Patch)] == [harness.head]
    assert actions(harness.settle().plan(), Patch) == []


def test_only_containers_that_speak_to_ray_get_the_key():
    history = {"collectorOptions": {"image": "c", "env": [{"name": "STORAGE_BACKEND", "value": "local"}]}}
    harness = issue(requested(enableInTreeAutoscaling=True, historyServerOptions=history)).settle()
    for name, secret, expected in (
        (harness.head, "ray-head-secret-demo", ["ray", "autoscaler"]),
        (harness.workers[0], "ray-worker-secret-demo", ["wait-gcs-ready", "ray"]),
    ):
        spec = harness.pods[name]["spec"]
        containers = [*spec["initContainers"], *spec["containers"]]
        assert containers[0]["name"] == "wait-for-tls-ip-san"
        assert [each["name"] for each in containers if "RAY_USE_TLS" in env(each)] == expected
        assert {"name": "ray-tls", "secret": {"secretName": secret}} in spec["volumes"]


@pytest.mark.parametrize(("issued_for", "owners"), [(HEAD, [HEAD]), ("another", [])])
def test_only_a_secret_issued_for_our_certificate_is_tied_to_it(issued_for, owners):
    harness = issue(requested()).settle()
    name = "ray-head-secret-demo"
    metadata = {"name": name, "annotations": {"cert-manager.io/certificate-name": issued_for}}
    harness.children[SECRET][name] = {"metadata": metadata}
    references = harness.settle().children[SECRET][name]["metadata"].get("ownerReferences", [])
    assert [each["name"] for each in references] == owners


@pytest.mark.parametrize(("days", "warned"), [(74, False), (76, True)])
def test_pods_that_will_outlive_their_certificate_are_reported(days, warned):
    harness = issue(requested()).settle()
    harness.now += days * 86400
    assert bool(condition(harness.plan(), "CertificateExpiring")) == warned


@pytest.mark.parametrize(
    ("container", "field"),
    [
        ({"env": [{"name": "RAY_USE_TLS", "value": "0"}]}, "env"),
        ({"volumeMounts": [{"name": "ray-tls", "mountPath": "/keys"}]}, "volumeMounts"),
        ({"volumeMounts": [{"name": "keys", "mountPath": "/etc/ray/tls"}]}, "volumeMounts"),
    ],
)
def test_settings_of_the_users_own_are_refused(container, field):
    in_template = requested(head={"template": template(container=container)})
    assert f"containers[0].{field}: " in condition(in_template.plan())["message"]
    assert (
        f"autoscalerOptions.{field}: " in condition(requested(autoscalerOptions=container).plan())["message"]
    )
