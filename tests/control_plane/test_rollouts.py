"""The Numaflow family on a real API server, with its own rights. Numaflow's controller is a stand-in."""

import time

import pytest
import yaml

from tests.simulation.rollouts.setups import controller_objects, definitions
from tests.support import rollouts
from tests.support.audit import Audit
from tests.support.kube import Kube
from tests.support.numaflow import RESOURCES, InBackground
from tests.support.operator import ACCOUNT, NAMESPACE, ROOT, install_numaflow_family
from tests.support.rollouts import Rollout
from tests.support.stand_ins import serving
from tests.support.waiting import eventually
from trimtab.model.meta import Resource, View
from trimtab.numaflow import config


@pytest.fixture(scope="module", autouse=True)
def family(sandbox):
    install_numaflow_family(sandbox)
    with serving(Kube(sandbox), *RESOURCES):
        yield


@pytest.fixture
def operator(kube, start_operator):
    process = start_operator("--workloads=ray,numaflow", f"--numaflow-config-namespace={kube.namespace}")
    with InBackground(kube):
        yield process
        kube.kubectl(
            "delete", "--all", "--wait=false", "pipelinerollouts,isbservicerollouts,monovertexrollouts"
        )
        eventually(lambda: not kube.list("pipelines"))
    assert process.log("error") == []


def test_the_examples_and_a_controller_are_deployed_upgraded_and_left_in_peace(sandbox, kube, operator):
    pods = {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}}}
    deployment, config_map = controller_objects("v1")
    deployment["spec"] = pods | {"template": pods["template"] | deployment["spec"]["template"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "numaflow"}}
    role["rules"] = [{"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["create"]}]
    kube.create(definitions(v1=[deployment, config_map, role]))
    controller = Rollout(kube, rollouts.controller_rollout("v1"))
    texts = ((ROOT / f"examples/{name}rollout.yaml").read_text() for name in ("monovertex", "pipeline"))
    manifests = [each for text in texts for each in yaml.safe_load_all(text)]
    mono_vertex, isb, pipeline = (Rollout(kube, each) for each in manifests)
    for each in (controller, mono_vertex, isb, pipeline):
        each.wait_settled()
    assert len(kube.list("poddisruptionbudgets")) == 3

    mono_vertex.change(rollouts.mono_vertex(schedule="0,30,1,1", riders=[{"definition": rollouts.hpa()}]))
    mono_vertex.wait_settled("ticker-1")
    eventually(lambda: kube.get("horizontalpodautoscalers", "hpa-ticker-1"))
    assert "monovertexrollout/ticker" in kube.trimtab("status")
    assert {lease["lease"].split("/")[1] for lease in operator.logged("leading")} == {
        "ray-operator-leader",
        "numaplane-controller-lock",
    }
    audit = Audit(sandbox)
    time.sleep(2)
    assert audit.writes() == []


@pytest.mark.slow
def test_a_rider_of_a_kind_that_was_added_by_flag(kube, start_operator):
    monitor = Resource("monitoring.coreos.com/v1", "PodMonitor", "podmonitors", View)
    kube.kubectl("create", "role", "monitors", "--verb=*", "--resource=pods")
    kube.patch(
        "roles", "monitors", {"rules": [{"apiGroups": [monitor.group], "resources": ["*"], "verbs": ["*"]}]}
    )
    kube.kubectl(
        "create", "rolebinding", "monitors", "--role=monitors", f"--serviceaccount={NAMESPACE}:{ACCOUNT}"
    )
    permitted = f"permittedRiders: group={monitor.group},kind={monitor.kind}"
    kube.create(rollouts.config_map(config.NAME, {config.KEY: permitted}))
    rider = {
        "apiVersion": monitor.api_version,
        "kind": monitor.kind,
        "metadata": {"name": "watch"},
        "spec": {},
    }
    with serving(kube, monitor), InBackground(kube):
        start_operator(
            "--workloads=numaflow",
            f"--numaflow-config-namespace={kube.namespace}",
            f"--numaflow-kind={monitor.api_version}/{monitor.kind}/{monitor.plural}",
        )
        Rollout(kube, rollouts.mono_vertex(riders=[{"definition": rider}])).wait_settled("mv-0")
        eventually(lambda: "watch-mv-0" in kube.kubectl("get", monitor.plural))


def test_a_controller_rollout_must_have_its_name(kube):
    with pytest.raises(AssertionError, match="must begin with numaflow-controller"):
        kube.create(rollouts.controller_rollout() | {"metadata": {"name": "mine"}})
