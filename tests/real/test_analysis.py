"""Trials judged by a real Argo Rollouts. CONTRIBUTING.md says what to supply."""

import pytest

from tests.support import peers
from tests.support.kube import Kube
from tests.support.operator import install_numaflow_family
from tests.support.rollouts import Rollout
from tests.support.sandboxes import supplied
from tests.support.streams import mono_vertex, numaflow_sandbox, start_broker

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    folder = supplied("ARGO_ROLLOUTS")
    with numaflow_sandbox(tmp_path_factory.mktemp("analysis"), argo=folder) as box:
        admin = Kube(box)
        admin.kubectl("create", "-f", folder / "crds")
        install_numaflow_family(box)
        peers.make_admins(box, "default")
        admin.kubectl("run", "argo", "--image=argo", "--", "--leader-elect=false")
        yield box


def template():
    """Its one measurement is a Job, which passes for the trial that the rollout's argument names."""
    test = ["test", "{{args.upgrading-monovertex-name}}", "=", "{{args.good}}"]
    pod = {
        "restartPolicy": "Never",
        "containers": [{"name": "judge", "image": "busybox:1.0.0", "command": test}],
    }
    metric = {
        "name": "is-good",
        "provider": {"job": {"spec": {"backoffLimit": 0, "template": {"spec": pod}}}},
    }
    spec = {"args": [{"name": "upgrading-monovertex-name"}, {"name": "good"}], "metrics": [metric]}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "AnalysisTemplate",
        "metadata": {"name": "judge"},
        "spec": spec,
    }


def analysed(version):
    analysis = {"args": [{"name": "good", "value": "mv-1"}], "templates": [{"templateName": "judge"}]}
    return mono_vertex(version, strategy={"analysis": analysis})


def test_one_trial_passes_its_analysis_and_the_next_fails_it(kube, start_operator):
    operator = start_operator("--workloads=numaflow")
    kube.kubectl("create", "-f", supplied("NUMAFLOW") / "controller.yaml")
    start_broker(kube)
    kube.create(template())
    rollout = Rollout(kube, analysed("a"))
    rollout.wait_settled("mv-0")
    rollout.change(analysed("b"))
    rollout.wait_settled("mv-1")
    assert (
        rollout.status["progressiveStatus"]["upgradingMonoVertexStatus"]["analysis"]["phase"] == "Successful"
    )
    rollout.change(analysed("c"))
    assert 'Metric "is-good" assessed Failed' in rollout.wait_for("UpToDate", "AnalysisFailed")
    assert rollout.children() == {"mv-1": "promoted", "mv-2": "trial"}
    assert operator.log("error") == []
