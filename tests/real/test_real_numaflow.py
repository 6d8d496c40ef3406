"""Rollouts over a real Numaflow, which is not ours to install: CONTRIBUTING.md says what to supply."""

import pytest
import yaml

from tests.support import rollouts
from tests.support.operator import install_numaflow_family
from tests.support.rollouts import Rollout
from tests.support.sandboxes import supplied
from tests.support.streams import assert_nothing_lost, mono_vertex, numaflow_sandbox, pipeline, start_broker
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with numaflow_sandbox(tmp_path_factory.mktemp("numaflow")) as box:
        install_numaflow_family(box)
        yield box


@pytest.fixture
def broker(kube, start_operator):
    """Numaflow's controller, installed by its rollout, and a way to call the broker."""
    operator = start_operator("--workloads=numaflow", f"--numaflow-config-namespace={kube.namespace}")
    definitions = [{"version": "1.8.0", "fullSpec": (supplied("NUMAFLOW") / "controller.yaml").read_text()}]
    data = {"definitions.yaml": yaml.safe_dump({"controllerDefinitions": definitions})}
    kube.create(rollouts.config_map("definitions", data, "numaflow-controller-definitions"))
    Rollout(kube, rollouts.controller_rollout()).wait_settled()
    yield start_broker(kube)
    print(kube.kubectl("get", "pods,monovertices,pipelines"))
    assert operator.log("error") == []
    kube.kubectl("delete", "namespace", kube.namespace, "--wait=false")


def test_a_mono_vertex_is_deployed_promoted_and_protected(kube, broker):
    rollout = Rollout(kube, mono_vertex("a"))
    rollout.wait_settled("mv-0")
    rollout.change(mono_vertex("b"))
    rollout.wait_settled("mv-1")
    assert broker("report")["versions"] == ["a", "b"]

    rollout.change(mono_vertex("c", "sdk:old"))
    print(message := rollout.wait_for("ProgressiveUpgradeSucceeded", "Failed"))
    assert "Container numa of pod mv-2-mv-0-" in message
    assert "SDK version 0.8.0 must be upgraded" in message
    assert "python 0.8.0" in message
    assert "udsink runs sdk:old at digest sha256:" in message
    eventually(lambda: kube.get("monovertices", "mv-1")["status"]["readyReplicas"] == 2, 90)
    rollout.wait_for("Ready", "Running", seconds=10)


def test_a_progressive_upgrade_loses_no_number(kube, broker):
    Rollout(kube, rollouts.isb_service("latest", replicas=1))
    rollout = Rollout(kube, pipeline("a"))
    rollout.wait_settled("pl-0")
    eventually(lambda: broker("report")["versions"], every=2)

    # With every sink stalled, the failed trial and the retired pipeline are both left with messages.
    broker("stall", "true")
    rollout.change(pipeline("b", "sdk:old"))
    print(rollout.wait_for("ProgressiveUpgradeSucceeded", "Failed"))
    rollout.change(pipeline("c"))
    eventually(lambda: rollout.children()["pl-0"] == "recyclable", 200)
    assert len(broker("report")["undelivered"]) > 50
    broker("stall", "false")
    rollout.wait_settled("pl-2", 400)
    assert_nothing_lost(broker, ["a", "c"])
    assert {"StandardDrain", "ForceDrain"} <= {each["reason"] for each in kube.list("events")}


def test_pause_and_drain_loses_no_number_when_the_buffers_are_replaced(kube, broker):
    kube.create(rollouts.preference("pause-and-drain"))
    isb = Rollout(kube, rollouts.isb_service("latest", replicas=1))
    rollout = Rollout(kube, pipeline("a"))
    rollout.wait_settled("pl-0")
    eventually(lambda: broker("report")["versions"], every=2)
    rollout.change(pipeline("b"))
    rollout.wait_settled("pl-0")
    eventually(lambda: "b" in broker("report")["versions"], every=2)

    broker("stall", "true")
    eventually(lambda: len(broker("report")["undelivered"]) > 30, every=2)
    isb.change(rollouts.isb_service("latest", replicas=3))
    print(isb.wait_for("UpToDate", "DrainIncomplete"))
    assert isb.children() == {"default-0": "promoted"}
    broker("stall", "false")
    isb.wait_settled("default-1", 400)
    rollout.wait_settled("pl-1")
    assert_nothing_lost(broker, ["a", "b"])
