"""Refused writes, hand-edited records, and changes that are riskier than they look."""

import pytest

from tests.simulation.model.apiserver import Refusal
from tests.simulation.rollouts.setups import configure, with_controller, with_mono_vertex, with_pipeline
from tests.simulation.rollouts.stories import story
from tests.simulation.rollouts.test_recycling import is_gone, with_one_that_cannot_drain
from tests.simulation.rollouts.test_strategies import PAUSED, was_paused
from tests.support.rollouts import controller_rollout, hpa, isb_service, mono_vertex, pipeline
from trimtab.numaflow import labels, pausing
from trimtab.numaflow.annotations import EARLIER_PODS
from trimtab.numaflow.rollout.child import DEFINITION


def partitioned(image, partitions, name="out"):
    made = pipeline(image)
    inner = made["spec"]["pipeline"]["spec"]
    inner["vertices"][1] |= {"partitions": partitions, "name": name}
    inner["edges"][0]["to"] = name
    return made


@pytest.mark.parametrize("first", ["slow:2.0.0", "crash:2.0.0"])
@story
async def test_a_trial_that_cannot_be_created_takes_no_pods(world, first):
    def refuse(plural, _):
        if plural == "monovertices":
            raise Refusal(422, "Invalid", "the webhook says no")

    await with_mono_vertex(world)
    world.change(mono_vertex(first))
    await world.wait(60)
    world.server.admission.append(refuse)
    world.change(mono_vertex("sink:3.0.0"))
    await world.wait(60)
    assert "the webhook says no" in world.status("mv")["message"]
    assert (world.pods("mv-0"), world.pods("mv-1")) == (4, 0)
    world.server.admission.clear()
    await world.until(lambda: world.states("monovertices") == {"mv-2": "promoted"})


@story
async def test_without_an_autoscaler_a_promoted_trial_gets_the_replicas_of_its_spec(world):
    await with_mono_vertex(world, spec={"scale": {"disabled": True}, "replicas": 2})
    world.change(mono_vertex("sink:2.0.0", spec={"scale": {"disabled": True}, "replicas": 6}))
    await world.rest()
    assert world.pods("mv-1") == 6


@pytest.mark.parametrize("strategy", ["progressive", "pause-and-drain"])
@story
async def test_a_partition_is_drained_before_it_is_taken_away(world, strategy):
    await with_pipeline(world, strategy)
    world.change(partitioned("sink:1.0.0", 3))
    await world.rest()
    assert not was_paused(world)
    world.change(partitioned("sink:1.0.0", 2))
    await world.rest()
    assert was_paused(world)


@story
async def test_zero_partitions_are_still_one_buffer(world):
    await with_pipeline(world, spec=partitioned("stuck:1.0.0", 0)["spec"]["pipeline"]["spec"])
    world.change(partitioned("sink:2.0.0", 1, "elsewhere"))
    await world.rest()
    assert world.states("pipelines")["pl-0"] == "recyclable"


@story
async def test_an_isb_service_is_not_changed_under_a_retired_pipelines_messages(world):
    await with_one_that_cannot_drain(world)
    world.patch("configmaps", "strategy", {"data": {"upgradeStrategy": "pause-and-drain"}})
    world.change(isb_service("2.11.0"))
    await world.rest()
    assert "Pipeline pl-0" in world.status("default")["message"]
    assert world.pods("pl-1") == 4
    world.numaflow.backlog["pl-0"] = 0
    world.mark("pipelines", "pl-0", annotations={labels.MARKED_FOR_DELETION: "true"})
    await world.rest()
    assert world.status("default")["phase"] == "Deployed"


@pytest.mark.parametrize(("down_for", "drains"), [(5, True), (200, False)])
@story
async def test_only_a_controller_that_stays_down_is_changed_without_a_drain(world, down_for, drains):
    await with_controller(world)
    await with_pipeline(world, "pause-and-drain")
    world._roll = lambda *_: None
    world.patch("deployments", "numaflow-controller/status", {"status": {"readyReplicas": 0}})
    await world.wait(down_for)
    if not drains:
        world.numaflow.sync = lambda: None
        world.numaflow.backlog.clear()
        world._flow = lambda _: None
    world.change(controller_rollout("v2"))
    await world.until(lambda: world.get("configmaps", "only-in-v2"), 30)
    assert was_paused(world) == drains


@story
async def test_the_advice_for_an_expired_pipeline_gets_it_drained(world):
    configure(world, pipeline={"maxRecyclableDurationMinutes": 5})
    await with_one_that_cannot_drain(world)
    await world.wait(200)
    world.change(pipeline("sink:3.0.0"))
    await world.rest()
    assert f"{labels.STATE}=recyclable" in world.condition("pl", "RetiredPipelinesDrained")["message"]
    world.mark("pipelines", "pl-0", labels={labels.STATE: "recyclable"})
    await world.until(is_gone(world), 60)


@story
async def test_a_pipeline_that_the_user_paused_undrained_is_said_to_need_resuming(world):
    await with_pipeline(world, "pause-and-drain", image="stuck:1.0.0")
    world.change(pipeline("sink:2.0.0", spec=PAUSED))
    await world.rest()
    assert "resume it" in world.status("pl")["message"]


@story
async def test_two_riders_of_one_name_are_refused(world):
    await with_mono_vertex(world)
    world.change(mono_vertex(riders=[{"definition": hpa()}, {"definition": hpa(most=3)}]))
    await world.wait(60)
    assert "spec.riders[1].definition.metadata.name" in world.status("mv")["message"]
    assert not world.list("horizontalpodautoscalers")


@pytest.mark.parametrize(
    "annotations",
    [
        {EARLIER_PODS.key: '{"in":-4,"out":1%s}' % ("0" * 400)},
        {pausing.DRAIN_BACKOFF.key: f"1/{10**400}/2"},
    ],
    ids=lambda each: next(iter(each)),
)
@story
async def test_a_garbled_annotation_stops_nothing(world, annotations):
    await with_pipeline(world)
    world.change(pipeline("sink:2.0.0"))
    world.mark("pipelines", "pl-0", annotations=annotations)
    await world.until(lambda: world.states("pipelines")["pl-0"] == "recyclable")
    world.mark("pipelines", "pl-0", annotations=annotations)
    await world.until(is_gone(world), 60)


@story
async def test_a_null_in_a_stored_definition_means_nothing(world):
    await with_mono_vertex(world)
    stored = world.get("monovertices", "mv-0")["metadata"]["annotations"][DEFINITION.key]
    world.mark("monovertices", "mv-0", annotations={DEFINITION.key: stored.replace(":4", ":null")})
    world.change(mono_vertex("sink:2.0.0"))
    await world.rest()
    assert world.states("monovertices") == {"mv-1": "promoted"}


@pytest.mark.parametrize(
    "progress",
    [
        {"upgradingMonoVertexStatus": "none"},
        {"upgradingMonoVertexStatus": {"basicAssessmentStartTime": "soon"}},
        {"upgradingMonoVertexStatus": {"trialWindowStartTime": 5}},
    ],
)
@story
async def test_a_garbled_record_starts_the_assessment_again(world, progress):
    await with_mono_vertex(world)
    world.change(mono_vertex("sink:2.0.0"))
    await world.wait(20)
    world.patch("monovertexrollouts", "mv/status", {"status": {"progressiveStatus": progress}})
    await world.rest()
    assert world.states("monovertices") == {"mv-1": "promoted"}
