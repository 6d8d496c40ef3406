"""Each way in which a trial can go."""

import pytest

from tests.simulation.rollouts.referee import GOOD_VERSION, NO_LOSS
from tests.simulation.rollouts.setups import configure, with_mono_vertex, with_pipeline
from tests.simulation.rollouts.stories import story
from tests.support.rollouts import hpa, isb_service, mono_vertex, pipeline
from trimtab.numaflow import labels

SUCCEEDED = "ProgressiveUpgradeSucceeded"
ANALYSED = {
    "strategy": {
        "analysis": {
            "args": [{"name": "limit", "value": "3"}],
            "templates": [{"templateName": "local"}, {"templateName": "shared", "clusterScope": True}],
        }
    },
    "schedule": "0,60,10,1",
}


def has_failed(world, name="mv"):
    return lambda: world.condition(name, SUCCEEDED).get("status") == "False"


async def until_analysis(world):
    for kind, name, namespace, arguments in (
        (
            "AnalysisTemplate",
            "local",
            "team",
            [{"name": "upgrading-monovertex-name"}, {"name": "limit", "value": "1"}],
        ),
        (
            "ClusterAnalysisTemplate",
            "shared",
            "",
            [{"name": "promoted-monovertex-name"}, {"name": "monovertex-namespace"}],
        ),
    ):
        spec = {"args": arguments, "metrics": [{"name": name}]}
        world.create({"kind": kind, "metadata": {"name": name}, "spec": spec}, namespace)
    await with_mono_vertex(world)
    world.change(mono_vertex("sink:2.0.0", **ANALYSED))
    await world.until(lambda: world.list("analysisruns"))


@pytest.mark.parametrize(("pods", "kept", "tried"), [(1, 1, 1), (2, 1, 1), (4, 2, 2), (5, 2, 3)])
@story
async def test_a_trial_shares_the_pods_and_takes_over_after_its_period(world, pods, kept, tried):
    await with_mono_vertex(world, pods=pods)
    world.change(mono_vertex("sink:2.0.0", pods))
    await world.wait(60)
    assert (world.pods("mv-0"), world.pods("mv-1")) == (kept, tried)
    assert (world.status("mv")["phase"], world.status("mv")["upgradeInProgress"]) == (
        "Pending",
        "Progressive",
    )
    assert 9 <= await world.until(lambda: "mv-0" not in world.states("monovertices")) <= 12
    await world.rest()
    assert world.pods("mv-1") == pods
    assert world.get("monovertices", "mv-1")["metadata"]["labels"][labels.RESULT] == "succeeded"
    assert world.record("mv")["assessmentResult"] == world.record("mv")["basicAssessmentResult"] == "Success"
    assert world.condition("mv", SUCCEEDED)["status"] == "True"
    assert world.status("mv")["nameCount"] == 2
    assert world.status("mv")["promotedPodSelector"].endswith("mono-vertex-name=mv-1")


@story
async def test_a_new_vertex_is_tried_with_one_pod(world):
    await with_pipeline(world, pods=4)
    changed = pipeline(pods=4)
    inner = changed["spec"]["pipeline"]["spec"]
    inner["vertices"].append({"name": "copy", "scale": {"min": 4}, "sink": {"log": {}}})
    inner["edges"].append({"from": "in", "to": "copy"})
    world.change(changed)
    await world.wait(20)
    assert [world.pods(name) for name in ("pl-0-out", "pl-1-out", "pl-1-copy")] == [2, 2, 1]


@story
async def test_a_bad_moment_starts_the_period_again(world):
    await with_mono_vertex(world)
    world.change(mono_vertex("sink:2.0.0"))
    await world.wait(50)
    world.delete("pods", next(name for name in world.states("pods") if name.startswith("mv-1")))
    await world.wait(60)
    assert world.states("monovertices")["mv-1"] == "trial"
    assert "1 of 2 pods ready" in world.record("mv")["failureReasons"][0]
    await world.wait(20)
    assert world.states("monovertices") == {"mv-1": "promoted"}


@story
async def test_a_trial_that_is_healthy_too_late_fails(world):
    await with_mono_vertex(world)
    world.change(mono_vertex("sink:2.0.0", schedule="0,20,18,1"))
    await world.until(has_failed(world), 25)
    assert "became healthy too late" in world.status("mv")["message"]


@pytest.mark.parametrize(
    ("image", "seconds", "reason"),
    [
        ("sink:stable", 20, "SdkMismatch"),
        ("crash:2.0.0", 30, "CrashLoop"),
        ("slow:2.0.0", 212, "AssessmentTimedOut"),
    ],
)
@story
async def test_a_failed_trial_keeps_its_cause_and_gives_the_pods_back(world, image, seconds, reason):
    await with_mono_vertex(world, pods=1)
    world.patch("monovertices", "mv-0", {"spec": {"replicas": 6}})
    await world.wait(10)
    world.change(mono_vertex(image, pods=1))
    await world.wait(5)
    world.patch("monovertices", "mv-0", {"spec": {"replicas": 3}})  # As its autoscaler does.
    assert seconds - 14 <= await world.until(has_failed(world)) <= seconds - 5
    await world.rest()
    assert (world.pods("mv-0"), world.pods("mv-1")) == (6, 0)
    assert world.get("monovertices", "mv-0")["spec"]["scale"] == {"min": 1, "max": 8}
    assert world.states("monovertices") == {"mv-0": "promoted", "mv-1": "trial"}
    assert (world.status("mv")["phase"], world.status("mv")["upgradeInProgress"]) == (
        "Pending",
        "Progressive",
    )
    assert (world.condition("mv", "UpToDate")["reason"], world.record("mv")["assessmentResult"]) == (
        reason,
        "Failure",
    )
    assert world.condition("mv", "Ready")["status"] == "True"
    assert reason in world.events()


@story
async def test_a_first_deployment_is_diagnosed_as_well(world):
    world.create(mono_vertex("sink:stable"))
    await world.wait(20)
    message = world.condition("mv", "Ready")["message"]
    assert message.startswith("Container numa of pod mv-0-mv-")
    assert '"Handshake request not received". The sidecars\' SDK and Numaflow do not match.' in message
    assert "SDK go v0.8.0, rust 0.1.1." in message
    assert f"udsink runs sink:stable at digest sha256:{'ab' * 32}" in message
    assert "hunter2" not in str(world.status("mv"))
    assert world.condition("mv", "ChildResourcesHealthy")["reason"] == "MonoVertexFailed"


@story
async def test_an_analysis_merges_its_templates_and_decides(world):
    await until_analysis(world)
    run = world.get("analysisruns", "monovertex-mv-1")
    assert run["metadata"]["ownerReferences"][0]["name"] == "mv-1"
    assert run["spec"]["metrics"] == [{"name": "local"}, {"name": "shared"}]
    assert {each["name"]: each["value"] for each in run["spec"]["args"]} == {
        "upgrading-monovertex-name": "mv-1",
        "promoted-monovertex-name": "mv-0",
        "monovertex-namespace": "team",
        "limit": "3",
    }
    await world.wait(100)
    assert world.states("monovertices")["mv-1"] == "trial"
    world.patch("analysisruns", "monovertex-mv-1/status", {"status": {"phase": "Successful"}})
    await world.wait(5)
    assert world.states("monovertices") == {"mv-1": "promoted"}
    assert world.record("mv")["analysis"]["phase"] == "Successful"


@pytest.mark.parametrize("phase", ["Failed", "Error", "Inconclusive", "Running"])
@story
async def test_only_a_successful_analysis_passes(world, phase):
    configure(world, progressive={"analysisRunTimeout": 100})
    await until_analysis(world)
    world.patch("analysisruns", "monovertex-mv-1/status", {"status": {"phase": phase}})
    await world.until(has_failed(world), 102)
    await world.wait(10)
    assert world.condition("mv", "UpToDate")["reason"] == f"Analysis{phase}".replace("Running", "TimedOut")
    assert world.get("analysisruns", "monovertex-mv-1")["spec"].get("terminate", False) == (
        phase == "Running"
    )
    assert world.pods("mv-0") == 4


@story
async def test_an_analysis_that_was_cut_short_is_no_pass(world):
    await until_analysis(world)
    world.patch("analysisruns", "monovertex-mv-1", {"spec": {"terminate": True}})
    world.patch("analysisruns", "monovertex-mv-1/status", {"status": {"phase": "Successful"}})
    await world.until(has_failed(world), 5)
    assert world.condition("mv", "UpToDate")["reason"] == "AnalysisInconclusive"


@story
async def test_a_missing_template_is_named_and_is_no_pass(world):
    await with_mono_vertex(world)
    world.change(mono_vertex("sink:2.0.0", **ANALYSED))
    await world.wait(40)
    assert "there is no AnalysisTemplate local" in world.status("mv")["message"]
    await world.until(has_failed(world), 1200)


@pytest.mark.parametrize(
    ("first", "reason"),
    [("slow:2.0.0", "progressive-replaced"), ("crash:2.0.0", "progressive-replaced-failed")],
)
@story
async def test_another_change_replaces_the_trial(world, first, reason):
    await with_pipeline(world, pods=4)
    world.change(pipeline(first, 4))
    await world.wait(60)
    world.change(pipeline("sink:3.0.0", 4))
    await world.wait(15)
    assert world.states("pipelines") == {"pl-0": "promoted", "pl-1": "recyclable", "pl-2": "trial"}
    assert world.get("pipelines", "pl-1")["metadata"]["labels"][labels.STATE_REASON] == reason
    assert (world.pods("pl-0-out"), world.pods("pl-2-out")) == (2, 2)


@story
async def test_the_retry_annotation_starts_a_failed_trial_again(world):
    await with_mono_vertex(world)
    world.change(mono_vertex("crash:2.0.0"))
    await world.rest()
    world.mark("monovertexrollouts", "mv", annotations={"trimtab/retry": "1"})
    await world.wait(5)
    assert world.states("monovertices") == {"mv-0": "promoted", "mv-2": "trial"}


@pytest.mark.parametrize("by", ["reverting", "deleting the promoted child"])
@story
async def test_a_trial_is_discontinued(world, by):
    await with_mono_vertex(world)
    world.change(mono_vertex("sink:2.0.0"))
    await world.wait(20)
    world.change(mono_vertex()) if by == "reverting" else world.delete("monovertices", "mv-0")
    await world.rest()
    survivor = "mv-0" if by == "reverting" else "mv-2"
    assert (world.states("monovertices"), world.pods(survivor)) == ({survivor: "promoted"}, 4)
    assert world.record("mv")["discontinued"]
    assert world.condition("mv", SUCCEEDED)["status"] == "True"


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("force_promote", None),
        ("rollout_configuration", {"strategy": {"progressive": {"forcePromote": True}}}),
        ("no_data_ingestion", {"spec": {"lifecycle": {"desiredPhase": "Paused"}}}),
        ("no_data_ingestion", {"spec": {"scale": {"max": 0}}}),
    ],
)
@story
async def test_promotion_can_be_forced_even_after_a_failure(world, reason, change):
    await with_mono_vertex(world)
    world.change(mono_vertex("crash:2.0.0"))
    await world.until(has_failed(world))
    world.referee.waived.add(GOOD_VERSION)
    if change:
        world.change(mono_vertex("crash:2.0.0", **change))
    else:
        world.mark("monovertices", "mv-1", labels={labels.FORCE_PROMOTE: ""})
    await world.wait(5)
    (child,) = world.list("monovertices")
    assert child["metadata"]["labels"][labels.RESULT] == "force-promoted"
    assert (world.record("mv")["forcedSuccess"], world.record("mv")["forcedSuccessReason"]) == (True, reason)


@story
async def test_a_pipeline_with_an_hpa_cannot_be_tried(world):
    riders = [{"definition": hpa("{{.pipeline-name}}-{{.vertex-name}}"), "perVertex": True}]
    await with_pipeline(world, riders=riders)
    world.change(pipeline("sink:2.0.0", riders=riders))
    await world.rest()
    assert world.record("pl")["forcedSuccessReason"] == "progressive_unsupported"
    targets = {
        each["metadata"]["name"]: each["spec"]["scaleTargetRef"]["name"]
        for each in world.list("horizontalpodautoscalers")
    }
    assert targets == {"hpa-pl-1-in": "pl-1-in", "hpa-pl-1-out": "pl-1-out"}


@story
async def test_an_hpa_is_away_during_a_trial(world):
    riders = [{"definition": hpa()}]
    await with_mono_vertex(world, riders=riders)
    assert world.status("mv")["riders"][0]["name"] == "hpa-mv-0"
    world.change(mono_vertex("crash:2.0.0", riders=riders))
    await world.wait(10)
    assert not world.list("horizontalpodautoscalers")
    await world.rest()
    assert list(world.states("horizontalpodautoscalers")) == ["hpa-mv-0"]


@story
async def test_an_isb_trial_without_pipelines_passes_once_it_is_healthy(world):
    world.create(isb_service())
    await world.wait(10)
    world.change(isb_service("slow"))
    await world.until(has_failed(world, "default"), 210)
    world.change(isb_service("2.11.0"))
    await world.rest()
    assert world.states("interstepbufferservices") == {"default-2": "promoted"}
    assert world.get("poddisruptionbudgets", "default-2")["spec"]["maxUnavailable"] == 1


@story
async def test_an_isb_trial_fails_with_one_of_its_pipelines_and_passes_with_all(world):
    await with_pipeline(world)
    world.create(pipeline(name="other"))
    await world.wait(20)
    world.change(pipeline("crash:2.0.0"))
    world.change(isb_service("2.11.0"))
    await world.rest()
    assert (
        "Pipeline pl-2 failed its trial on InterStepBufferService default-1"
        in world.status("default")["message"]
    )
    assert world.states("interstepbufferservices") == {"default-0": "promoted", "default-1": "trial"}
    world.change(pipeline("sink:3.0.0"))
    await world.rest()
    assert world.states("interstepbufferservices") == {"default-1": "promoted"}
    assert world.states("pipelines") == {"other-1": "promoted", "pl-3": "promoted"}


@story
async def test_a_running_strategy_finishes_first(world):
    await with_pipeline(world)
    world.change(pipeline("sink:2.0.0"))
    await world.wait(10)
    world.patch("configmaps", "strategy", {"data": {"upgradeStrategy": "no-strategy"}})
    await world.rest()
    assert world.states("pipelines") == {"pl-1": "promoted"}
    world.referee.waived.add(NO_LOSS)
    world.change(pipeline("sink:3.0.0"))
    await world.wait(1)
    assert "sink:3.0.0" in str(world.get("pipelines", "pl-1")["spec"])
