"""What KubeRay left undone waits, and its config file still shapes pods."""

import pytest
import typer
from structlog.testing import capture_logs

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, condition, created, env, merged
from trimtab.cli import config_file
from trimtab.model.core import SERVICE
from trimtab.ray.cluster.features.ingress import INGRESS
from trimtab.ray.settings import Settings

RELEASES = {
    "consent": {"metadata": {"annotations": {"trimtab/finish-take-over": "true"}}},
    "an edit": {"spec": {"headServiceAnnotations": {"a": "b"}}},
}


def as_kuberay_leaves_it(harness):
    for bodies in harness.children.values():
        for body in bodies.values():
            body["metadata"]["annotations"] = {}
    return harness


@pytest.mark.parametrize("release", RELEASES)
def test_the_pods_of_a_removed_group_wait(release):
    harness = as_kuberay_leaves_it(
        ClusterHarness(ray_cluster(groups=[group("kept", 1), group("gone", 2)])).settle()
    )
    harness.cluster["spec"]["workerGroupSpecs"] = [group("kept", 1)]
    assert len(harness.settle().workers) == 3
    assert "Group gone has left the spec" in condition(harness.plan(), "LeftUndone")["message"]
    harness.cluster["spec"]["workerGroupSpecs"] = [group("kept", 2)]  # As the autoscaler would.
    assert len(harness.settle().workers) == 4
    harness.cluster = merged(harness.cluster, RELEASES[release])
    assert (len(harness.settle().workers), condition(harness.plan(), "LeftUndone")) == (2, None)


@pytest.mark.parametrize("release", RELEASES)
def test_a_port_that_never_reached_the_service_waits(release):
    harness = as_kuberay_leaves_it(ClusterHarness().settle())
    (service,) = harness.children[SERVICE].values()
    ports, service["spec"]["ports"] = service["spec"]["ports"], service["spec"]["ports"][1:]
    assert "differs from the spec in its ports" in condition(harness.settle().plan(), "LeftUndone")["message"]
    harness.cluster = merged(harness.cluster, RELEASES[release])
    assert next(iter(harness.settle().children[SERVICE].values()))["spec"]["ports"] == ports


def test_so_does_an_annotation():
    harness = as_kuberay_leaves_it(ClusterHarness().settle())
    harness.cluster["spec"]["headServiceAnnotations"] = {"internal": "false"}
    assert "in its annotations" in condition(harness.settle().plan(), "LeftUndone")["message"]
    assert "internal" not in harness.children[SERVICE]["demo-head-svc"]["metadata"]["annotations"]


def test_an_ingress_that_was_edited_by_hand_waits_for_its_own_part_of_the_spec():
    harness = ClusterHarness(ray_cluster(head={"enableIngress": True}), Settings(ingress_on_openshift=True))
    as_kuberay_leaves_it(harness.settle())

    def rule():
        (ingress,) = harness.settle().children[INGRESS].values()
        return ingress["spec"]["rules"][0]

    next(iter(harness.children[INGRESS].values()))["spec"]["rules"] = [{"host": "by.hand"}]
    assert rule() == {"host": "by.hand"}
    harness.cluster["spec"]["headGroupSpec"]["ingressOptions"] = {"host": "by.spec"}
    assert rule()["host"] == "by.spec"


def test_the_config_file_adds_to_pods_and_gives_way_to_their_templates(tmp_path):
    (path := tmp_path / "config.yaml").write_text(
        "apiVersion: config.ray.io/v1alpha1\nkind: Configuration\nprobeAddr: ':1'\nqps: 5\n"
        "workerSidecarContainers: [{name: logs}]\ndefaultPodLabels: {a: default, b: default}\n"
        "defaultContainerEnvs: [{name: A, value: default}, {name: B, value: default}]\n"
    )
    file = config_file.read(path)
    assert file.flags == {"health_probe_bind_address": ":1", "qps": 5}
    own = template(container={"env": [{"name": "A", "value": "own"}]}, metadata={"labels": {"a": "own"}})
    head, worker = created(
        ClusterHarness(
            ray_cluster(groups=[group(replicas=1, template=own)]), Settings(pod_defaults=file)
        ).plan()
    )
    assert [[each["name"] for each in pod["spec"]["containers"]] for pod in (head, worker)] == [
        ["ray"],
        ["ray", "logs"],
    ]
    assert worker["metadata"]["labels"].items() >= {("a", "own"), ("b", "default")}
    assert [env(worker["spec"]["containers"][0])[name] for name in "AB"] == ["own", "default"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("qps: fast", "qps: expected"), ("a: [", "line 2")],
)
def test_a_mistake_in_the_config_file_is_named(tmp_path, text, complaint):
    (path := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(typer.BadParameter, match=complaint):
        config_file.read(path)


def test_an_unknown_key_in_the_config_file_is_warned_of(tmp_path):
    (path := tmp_path / "config.yaml").write_text("watchNamspace: a")
    with capture_logs() as logged:
        assert config_file.read(path).flags == {}
    assert "did you mean watchNamespace" in logged[0]["event"]
