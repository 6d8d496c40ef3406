"""Beside a real Numaplane, over a real Numaflow. CONTRIBUTING.md says what to supply."""

import pytest

from tests.support import peers, rollouts
from tests.support.kube import Kube, is_ready
from tests.support.operator import NAMESPACE, Operator, install_numaflow_family
from tests.support.rollouts import CHILDREN, Rollout
from tests.support.sandboxes import supplied
from tests.support.stand_ins import serving
from tests.support.streams import assert_nothing_lost, mono_vertex, numaflow_sandbox, pipeline, start_broker
from tests.support.waiting import eventually, throughout
from trimtab.numaflow.api.others import ANALYSIS_RUN

pytestmark = pytest.mark.slow

FAMILY = "--workloads=numaflow"


@pytest.fixture(scope="module", params=["our CRDs", "their CRDs"])
def sandbox(request, tmp_path_factory):
    folder = supplied("NUMAPLANE")
    minimal = folder / "numaflow-crds.yaml"  # It takes a default of the full ones for a change, without end.
    with numaflow_sandbox(tmp_path_factory.mktemp("numaplane"), minimal, numaplane=folder) as box:
        home = Kube(box, NAMESPACE)
        if theirs := request.param == "their CRDs":
            home.kubectl("create", "-f", folder / "crds")
        install_numaflow_family(box, crds=not theirs)
        home.kubectl("create", "-f", folder / "config")
        peers.make_admins(box, NAMESPACE)
        with serving(home, ANALYSIS_RUN):  # Numaplane does not start without it.
            yield box


def promoted(rollout, child):
    """By either operator, so not by a condition that only we write."""
    eventually(
        lambda: rollout.status["phase"] == "Deployed" and rollout.children() == {child: "promoted"}, 400, 1
    )


def at_rest(kube):
    """Every pod, and the generation of every child, once the pods are all ready."""

    def look():
        children = (each["metadata"] for plural in CHILDREN.values() for each in kube.list(plural))
        return peers.restarts(kube), {each["name"]: each["generation"] for each in children}

    def calm():
        found = look()
        assert all(is_ready(pod) or pod["status"]["phase"] == "Succeeded" for pod in kube.list("pods"))
        throughout(lambda: look() == found, 15)
        return found

    before = eventually(calm, 240, every=2)
    return lambda: look() == before


def test_each_takes_over_from_the_other_and_goes_on_upgrading(sandbox, kube):
    kube.kubectl("create", "-f", supplied("NUMAFLOW") / "controller.yaml")
    broker, numaplane = start_broker(kube), peers.numaplane(sandbox, NAMESPACE)
    isb = Rollout(kube, rollouts.isb_service("latest", replicas=1))
    chain, single = Rollout(kube, pipeline("p1")), Rollout(kube, mono_vertex("m1"))
    eventually(lambda: broker("report")["versions"] == ["m1", "p1"], 300, every=2)
    single.change(mono_vertex("m2"))
    promoted(single, "mv-1")
    unchanged = at_rest(kube)

    with Operator(sandbox, FAMILY, "--dry-run") as rehearsal:
        assert rehearsal.process.wait(60) == 0
        assert "would delete 0" in rehearsal.log_path.read_text()
    with Operator(sandbox, FAMILY) as operator:
        operator.wait_ready()
        numaplane.stop()
        for rollout, child in ((isb, "default-0"), (chain, "pl-0"), (single, "mv-1")):
            rollout.wait_settled(child)
        throughout(unchanged, 15)
        chain.change(pipeline("p2"))
        single.change(mono_vertex("m3"))
        chain.wait_settled("pl-1", 400)
        single.wait_settled("mv-2")
        unchanged = at_rest(kube)
        assert operator.log("error") == []
    print(kube.trimtab("handback"))

    numaplane = peers.numaplane(sandbox, NAMESPACE)
    throughout(unchanged, 40)
    single.change(mono_vertex("m4", schedule="0,300,90,5"))
    eventually(lambda: "m4" in broker("report")["versions"], 120, every=2)
    with Operator(sandbox, FAMILY) as operator:
        numaplane.stop()
        assert single.children() == {"mv-2": "promoted", "mv-3": "trial"}
        single.wait_settled("mv-3", 300)
        eventually(lambda: kube.get("monovertices", "mv-3")["status"]["readyReplicas"] == 2, 90)
        assert (isb.children(), chain.children()) == ({"default-0": "promoted"}, {"pl-1": "promoted"})
        assert_nothing_lost(broker, ["m1", "m2", "m3", "m4", "p1", "p2"])
        assert operator.log("error") == []
