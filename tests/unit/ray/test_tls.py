import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.scene import Scene, actions, condition, created, env
from trimtab.model.core import SECRET
from trimtab.planning.plan import Patch
from trimtab.ray.cluster.features.certificates import CERTIFICATE

HEAD, WORKERS = "ray-head-cert-demo", "ray-worker-cert-demo"


def requested(**fields):
    return Scene(ray_cluster(tlsOptions={"enabled": True}, **fields)).settle()


def issue(scene):
    for certificate in scene.children[CERTIFICATE].values():
        certificate["status"] = {"revision": 1, "conditions": [{"type": "Ready", "status": "True"}]}
    return scene


def fail(scene, name, message):
    ready = {"type": "Ready", "status": "False", "message": message}
    scene.children[CERTIFICATE][name].setdefault("status", {})["conditions"] = [ready]


def make_wait(scene, pod):
    waiting = [{"name": "wait-for-tls-ip-san", "state": {"running": {}}}]
    status = {"phase": "Pending", "initContainerStatuses": waiting, "containerStatuses": [], "conditions": []}
    scene.edit_pod(pod, {"status": status})


def test_pods_wait_for_the_first_issue_and_the_stuck_link_is_named():
    scene = requested()
    fail(scene, "ray-ca-certificate-demo", "Issuer is not ready")
    assert scene.pods == {}
    assert "ray-ca-certificate-demo. It says: Issuer is not ready." in condition(scene.plan())["message"]
    assert len(issue(scene).settle().pods) == 3


def test_each_certificate_names_its_own_live_pods():
    scene = issue(requested()).settle()
    leaving = scene.workers[0]
    scene.terminate(leaving)
    scene.settle()
    for name, pods in ((HEAD, [scene.head]), (WORKERS, set(scene.workers) - {leaving})):
        addresses = sorted(["127.0.0.1", *(scene.pods[pod]["status"]["podIP"] for pod in pods)])
        assert scene.children[CERTIFICATE][name]["spec"]["ipAddresses"] == addresses


def test_a_stalled_reissue_blocks_no_replacement_and_is_named():
    scene = issue(requested()).settle()
    fail(scene, WORKERS, "Fields are not up to date")
    del scene.pods[scene.workers[0]]
    make_wait(scene, scene.workers[0])
    scene.now += 61
    decided = scene.plan()
    assert len(created(decided)) == 1
    assert f"issue Certificate {WORKERS}" in condition(decided)["message"]


def test_a_waiting_pod_is_touched_once_when_its_certificate_is_there():
    scene = issue(requested()).settle()
    make_wait(scene, scene.head)
    assert [patch.key.name for patch in actions(scene.plan(), Patch)] == [scene.head]
    assert actions(scene.settle().plan(), Patch) == []


def test_only_containers_that_speak_to_ray_get_the_key():
    history = {"collectorOptions": {"image": "c", "env": [{"name": "STORAGE_BACKEND", "value": "local"}]}}
    scene = issue(requested(enableInTreeAutoscaling=True, historyServerOptions=history)).settle()
    for name, secret, expected in (
        (scene.head, "ray-head-secret-demo", ["ray", "autoscaler"]),
        (scene.workers[0], "ray-worker-secret-demo", ["wait-gcs-ready", "ray"]),
    ):
        spec = scene.pods[name]["spec"]
        containers = [*spec["initContainers"], *spec["containers"]]
        assert containers[0]["name"] == "wait-for-tls-ip-san"
        assert [each["name"] for each in containers if "RAY_USE_TLS" in env(each)] == expected
        assert {"name": "ray-tls", "secret": {"secretName": secret}} in spec["volumes"]


@pytest.mark.parametrize(("issued_for", "owners"), [(HEAD, [HEAD]), ("another", [])])
def test_only_a_secret_issued_for_our_certificate_is_tied_to_it(issued_for, owners):
    scene = issue(requested()).settle()
    name = "ray-head-secret-demo"
    metadata = {"name": name, "annotations": {"cert-manager.io/certificate-name": issued_for}}
    scene.children[SECRET][name] = {"metadata": metadata}
    references = scene.settle().children[SECRET][name]["metadata"].get("ownerReferences", [])
    assert [each["name"] for each in references] == owners


@pytest.mark.parametrize(("days", "warned"), [(74, False), (76, True)])
def test_pods_that_will_outlive_their_certificate_are_reported(days, warned):
    scene = issue(requested()).settle()
    scene.now += days * 86400
    assert bool(condition(scene.plan(), "CertificateExpiring")) == warned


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
