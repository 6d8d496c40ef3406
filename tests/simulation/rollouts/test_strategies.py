"""Which strategy a change gets, and how pause-and-drain goes."""

import pytest

from tests.simulation.rollouts.referee import NO_LOSS
from tests.simulation.rollouts.setups import with_controller, with_mono_vertex, with_pipeline
from tests.simulation.rollouts.stories import story
from tests.support.rollouts import controller_rollout, hpa, isb_service, mono_vertex, pipeline, preference
from trimtab.numaflow import labels

PAUSED = {"lifecycle": {"desiredPhase": "Paused"}}


def budget(most):
    definition = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "budget"}}
    return [{"definition": definition | {"spec": {"maxUnavailable": most}}, "progressive": True}]


def variant(image="sink:1.0.0", rpu=1, isb="default", instance=None, most=1, **spec):
    made = pipeline(image, spec={"interStepBufferServiceName": isb, **spec}, riders=budget(most))
    made["spec"]["pipeline"]["spec"]["vertices"][0]["source"] = {"generator": {"rpu": rpu}}
    made["spec"]["pipeline"]["metadata"] = {"annotations": {labels.INSTANCE: instance} if instance else {}}
    return made


def was_paused(world, name="pl-0"):
    return any(
        c.new and c.new["metadata"]["name"] == name and "Paus" in str(c.new.get("status"))
        for c in world.storage.log["pipelines"]
    )


TABLE = {
    "recreate": (variant(isb="second"), "progressive", "pause, recreate", "recreate"),
    "dataLoss": (variant("sink:2.0.0"), "progressive", "pause, update", "direct"),
    "instance": (variant(instance="b"), "progressive", "pause, update", "direct"),
    "progressive": (variant(rpu=2), "progressive", "direct", "direct"),
    "rider": (variant(most=2), "progressive", "direct", "direct"),
    "anything else": (variant(limits={"readBatchSize": 5}), "direct", "direct", "direct"),
    "the most cautious": (variant("sink:2.0.0", 2, "second"), "progressive", "pause, recreate", "recreate"),
}


@pytest.mark.parametrize(
    ("column", "strategy"), list(enumerate(("progressive", "pause-and-drain", "no-strategy"), 1))
)
@pytest.mark.parametrize("row", TABLE)
@story
async def test_the_choice_of_strategy(world, row, column, strategy):
    for manifest in (preference(strategy), isb_service(), isb_service(name="second"), variant()):
        world.create(manifest)
    await world.wait(30)
    if strategy == "no-strategy":
        world.referee.waived.add(NO_LOSS)
    world.change(TABLE[row][0])
    await world.wait(40)
    states, paused = world.states("pipelines"), was_paused(world)
    outcomes = {
        "progressive": states == {"pl-0": "promoted", "pl-1": "trial"},
        "pause, recreate": states == {"pl-1": "promoted"} and paused,
        "recreate": states == {"pl-1": "promoted"} and not paused,
        "pause, update": states == {"pl-0": "promoted"} and paused,
        "direct": states == {"pl-0": "promoted"} and not paused,
    }
    assert [name for name, holds in outcomes.items() if holds] == [TABLE[row][column]]
    assert world.status("pl")["phase"] == ("Pending" if outcomes["progressive"] else "Deployed")
    assert world.pods("pl") == 4


@story
async def test_a_mono_vertex_never_pauses_for_an_update(world):
    world.create(preference("pause-and-drain"))
    await with_mono_vertex(world)
    changed = mono_vertex("sink:2.0.0")
    changed["spec"]["monoVertex"]["metadata"] = {"annotations": {labels.INSTANCE: "b"}}
    world.change(changed)
    await world.wait(1)
    assert world.get("monovertices", "mv-0")["spec"] == changed["spec"]["monoVertex"]["spec"]


@story
async def test_a_controller_is_never_on_trial(world):
    await with_controller(world)
    await with_pipeline(world)
    world.referee.waived.add(NO_LOSS)
    world.change(controller_rollout("v2"))
    await world.wait(10)
    assert world.status("numaflow-controller")["phase"] == "Deployed"
    assert not was_paused(world)


@pytest.mark.parametrize(("fast", "pods"), [(False, 4), (True, 7)])
@story
async def test_a_mono_vertex_resumes_from_its_minimum_unless_fast(world, fast, pods):
    strategy = {"pauseResume": {"fastResume": fast}}
    await with_mono_vertex(world)
    world.patch("monovertices", "mv-0", {"spec": {"replicas": 7}})
    world.change(mono_vertex(spec=PAUSED))
    await world.wait(10)
    assert world.condition("mv", "MonoVertexPausingOrPaused")["reason"] == "MonoVertexPaused"
    assert world.condition("mv", "ChildResourcesHealthy")["status"] == "Unknown"
    world.change(mono_vertex(strategy=strategy))
    await world.wait(10)
    assert world.pods("mv-0") == pods


@pytest.mark.parametrize("fast", [False, True])
@story
async def test_a_pause_is_recorded_and_numaflow_is_told_how_to_resume(world, fast):
    await with_pipeline(world, "pause-and-drain")
    world.change(pipeline("sink:2.0.0", strategy={"ppnd": {"fastResume": fast}}))
    await world.wait(6)
    assert world.status("pl")["upgradeInProgress"] == "PipelinePauseAndDrain"
    assert world.condition("pl", "PipelinePausingOrPaused")["reason"] == "PipelinePausing"
    await world.rest()
    assert {"lastPauseBeginTime", "lastPauseEndTime"} <= world.status("pl")["pauseStatus"].keys()
    assert world.get("pipelines", "pl-0")["metadata"]["annotations"][labels.RESUME_STRATEGY] == (
        "fast" if fast else "slow"
    )


@story
async def test_a_pipeline_that_the_user_paused_is_updated_and_stays_paused(world):
    await with_pipeline(world, "pause-and-drain")
    world.change(pipeline("sink:2.0.0", spec=PAUSED))
    await world.rest()
    assert (world.status("pl")["phase"], world.pods("pl")) == ("Deployed", 0)
    assert "sink:2.0.0" in str(world.get("pipelines", "pl-0")["spec"])


@story
async def test_a_pipeline_that_did_not_drain_runs_on_until_loss_is_allowed(world):
    await with_pipeline(world, "pause-and-drain", image="stuck:1.0.0")
    world.change(pipeline("sink:2.0.0"))
    await world.wait(60)
    assert (world.condition("pl", "UpToDate")["reason"], world.pods("pl")) == ("DrainIncomplete", 4)
    assert 20 < await world.until(lambda: not world.pods("pl-0-in")) < 40
    await world.wait(50)
    assert 95 < await world.until(lambda: not world.pods("pl-0-in")) < 120
    world.referee.waived.add(NO_LOSS)
    world.mark("pipelinerollouts", "pl", annotations={labels.ALLOW_DATA_LOSS: "true"})
    await world.wait(20)
    assert (world.status("pl")["phase"], world.pods("pl")) == ("Deployed", 4)


@story
async def test_one_pipeline_that_cannot_drain_does_not_keep_the_others_down(world):
    await with_pipeline(world, "pause-and-drain", image="stuck:1.0.0")
    world.create(pipeline(name="other"))
    await world.wait(20)
    world.change(isb_service("2.11.0"))
    await world.wait(20)
    assert (world.condition("default", "PausingPipelines")["reason"], world.pods("other")) == ("Pause", 0)
    await world.wait(40)
    assert "Pipeline pl-0 did not drain" in world.status("default")["message"]
    assert world.pods("other") == world.pods("pl") == 4


@pytest.mark.parametrize("has_run", [False, True])
@story
async def test_a_failed_pipeline_is_waited_for_only_if_it_has_run(world, has_run):
    for manifest in (
        preference("pause-and-drain"),
        isb_service(),
        pipeline(spec=None if has_run else {"edges": []}),
    ):
        world.create(manifest)
    await world.wait(30)
    if has_run:
        world.numaflow.sync = lambda: None
        world.patch("pipelines", "pl-0/status", {"status": {"phase": "Failed"}})
    world.change(pipeline("sink:2.0.0"))
    await world.wait(30)
    assert world.condition("pl", "UpToDate")["reason"] == ("DrainIncomplete" if has_run else "SpecApplied")


@story
async def test_edits_to_a_child_and_its_riders_are_undone(world):
    await with_mono_vertex(world, riders=[{"definition": hpa()}])
    before = world.get("monovertices", "mv-0")["spec"]
    world.patch("monovertices", "mv-0", {"spec": PAUSED | {"scale": {"min": 1}}})
    world.patch("horizontalpodautoscalers", "hpa-mv-0", {"spec": {"maxReplicas": 1}})
    await world.wait(5)
    assert world.get("monovertices", "mv-0")["spec"] == before
    assert world.get("horizontalpodautoscalers", "hpa-mv-0")["spec"]["maxReplicas"] == 8
    world.delete("monovertices", "mv-0")
    await world.wait(5)
    assert world.states("monovertices") == {"mv-1": "promoted"}


@story
async def test_labels_and_riders_that_leave_the_spec_leave_the_child(world):
    marked = mono_vertex(riders=[{"definition": hpa()}])
    marked["spec"]["monoVertex"]["metadata"] = {
        "labels": {"own": "{{.monovertex-namespace}}-{{ .monovertex-name }}"}
    }
    world.create(marked)
    await world.wait(5)
    world.mark("monovertices", "mv-0", labels={"theirs": "stays"})
    assert world.get("monovertices", "mv-0")["metadata"]["labels"]["own"] == "team-mv-0"
    world.change(mono_vertex())
    await world.wait(5)
    assert world.get("monovertices", "mv-0")["metadata"]["labels"].keys() == {
        labels.PARENT,
        labels.STATE,
        "theirs",
    }
    assert not world.list("horizontalpodautoscalers")


@story
async def test_names_wrap_after_999(world):
    world.create(mono_vertex())
    world.patch("monovertexrollouts", "mv/status", {"status": {"nameCount": 999}})
    await world.wait(20)
    world.change(mono_vertex("sink:2.0.0"))
    await world.wait(5)
    assert world.states("monovertices") == {"mv-999": "promoted", "mv-0": "trial"}
    await world.rest()
    assert world.states("monovertices") == {"mv-0": "promoted"}


@story
async def test_a_change_that_numaflow_rejects_after_the_drain_can_be_taken_back(world):
    await with_pipeline(world, "pause-and-drain")
    world.change(pipeline(spec={"edges": []}))
    await world.wait(60)
    assert world.condition("pl", "Ready")["reason"] == "ChildFailed"
    world.change(pipeline())
    await world.wait(20)
    assert (world.status("pl")["phase"], world.pods("pl")) == ("Deployed", 4)
