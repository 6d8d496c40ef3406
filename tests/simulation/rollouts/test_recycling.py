"""Each way in which a retired Pipeline can end."""

import pytest

from tests.simulation.rollouts.referee import GOOD_VERSION, NO_LOSS
from tests.simulation.rollouts.setups import configure, with_pipeline
from tests.simulation.rollouts.stories import story
from tests.support.rollouts import isb_service, pipeline, preference
from trimtab.numaflow import labels

PAUSED = {"lifecycle": {"desiredPhase": "Paused"}}


def is_gone(world, name="pl-0"):
    return lambda: name not in world.states("pipelines")


async def with_one_that_cannot_drain(world):
    """Its successor has another sink vertex, so that its spec would drop the buffer."""
    await with_pipeline(world, image="stuck:1.0.0")
    changed = pipeline("sink:2.0.0")
    inner = changed["spec"]["pipeline"]["spec"]
    inner["vertices"][1]["name"] = inner["edges"][0]["to"] = "elsewhere"
    world.change(changed)
    await world.wait(200)
    assert (world.states("pipelines")["pl-0"], world.pods("pl-0")) == ("recyclable", 0)
    assert world.condition("pl", "RetiredPipelinesDrained")["reason"] == "DrainIncomplete"


@pytest.mark.parametrize(
    "marks",
    [
        {"labels": {labels.STATE_REASON: "delete-recreate"}},
        {"labels": {labels.STATE_REASON: "purge"}},
        {"annotations": {labels.MARKED_FOR_DELETION: "true"}},
        {"annotations": {labels.REQUIRES_DRAIN: None}},
    ],
)
@story
async def test_some_are_deleted_at_once(world, marks):
    await with_one_that_cannot_drain(world)
    world.referee.waived.add(NO_LOSS)
    world.mark("pipelines", "pl-0", **marks)
    await world.until(is_gone(world), 5)
    assert "DrainNotRequired" in world.events()


@story
async def test_force_promote_drains_nothing(world):
    await with_pipeline(world)
    world.referee.waived.add(NO_LOSS)
    world.change(pipeline("sink:2.0.0", strategy={"progressive": {"forcePromote": True}}))
    await world.until(is_gone(world), 5)


@story
async def test_one_that_never_ran_is_not_drained(world):
    for manifest in (preference("progressive"), isb_service(), pipeline(spec=PAUSED)):
        world.create(manifest)
    await world.wait(30)
    world.change(pipeline("sink:2.0.0", spec=PAUSED))
    await world.until(is_gone(world), 5)


@pytest.mark.parametrize("how", ["paused", "without sources"])
@story
async def test_one_is_held_while_the_rollout_reads_nothing(world, how):
    await with_pipeline(world, image="stuck:1.0.0")
    still = pipeline("sink:2.0.0", spec=PAUSED if how == "paused" else None)
    if how != "paused":
        still["spec"]["pipeline"]["spec"]["vertices"][0]["scale"] = {"min": 0, "max": 0}
    world.referee.waived.add(GOOD_VERSION)
    world.change(still)
    await world.rest()
    assert (world.states("pipelines")["pl-0"], world.pods("pl-0")) == ("recyclable", 0)
    world.change(pipeline("sink:2.0.0"))
    await world.until(is_gone(world))


@pytest.mark.parametrize(("factor", "pods", "grace"), [(None, 3, 60), (25, 2, 120)])
@story
async def test_one_drains_with_fewer_pods_and_more_time(world, factor, pods, grace):
    await with_pipeline(world, pods=5)
    world.change(pipeline("sink:2.0.0", 5, strategy={"recycleStrategy": {"scaleFactor": factor}}))
    await world.until(lambda: world.get("pipelines", "pl-0")["status"]["phase"] == "Pausing")
    assert (world.pods("pl-0-in"), world.pods("pl-0-out")) == (0, pods)
    assert world.get("pipelines", "pl-0")["spec"]["lifecycle"]["pauseGracePeriodSeconds"] == grace
    await world.until(is_gone(world), 20)
    assert "StandardDrain" in world.events()


@story
async def test_one_that_cannot_drain_borrows_the_promoted_spec_and_keeps_its_buffers(world):
    await with_pipeline(world, image="stuck:1.0.0")
    world.change(pipeline("sink:2.0.0"))
    world.change(isb_service("2.11.0"))
    await world.until(lambda: "sink:2.0.0" in str(world.get("pipelines", "pl-0")["spec"]))
    assert world.get("pipelines", "pl-0")["spec"]["interStepBufferServiceName"] == "default-0"
    assert world.states("interstepbufferservices")["default-0"] == "recyclable"
    await world.rest()
    assert (len(world.list("pipelines")), len(world.list("interstepbufferservices"))) == (1, 1)
    assert "ForceDrain" in world.events()


@story
async def test_each_promoted_spec_gets_one_try(world):
    await with_pipeline(world, image="stuck:1.0.0")
    world.change(pipeline("stuck:2.0.0"))
    await world.rest()
    assert world.get("pipelines", "pl-0")["metadata"]["annotations"][labels.DRAINS_COMPLETED] == "pl-0,pl-1,"
    assert world.pods("pl-0") == 0
    world.change(pipeline("sink:3.0.0"))
    await world.rest()
    assert world.states("pipelines") == {"pl-2": "promoted"}


@story
async def test_a_failed_trial_is_drained_under_the_good_spec(world):
    await with_pipeline(world)
    world.change(pipeline("crash:2.0.0"))
    await world.rest()
    assert world.numaflow.backlog["pl-1"]
    world.change(pipeline())
    await world.until(is_gone(world, "pl-1"), 40)
    assert "ForceDrain" in world.events()


@story
async def test_a_drain_is_given_up_when_the_pipeline_stays_failed(world):
    await with_pipeline(world)
    world.change(pipeline("sink:2.0.0"))
    await world.until(lambda: world.states("pipelines")["pl-0"] == "recyclable")
    world.numaflow.sync = lambda: None
    world.patch("pipelines", "pl-0/status", {"status": {"phase": "Failed"}})
    assert (
        14
        <= await world.until(
            lambda: labels.DRAINS_STARTED in world.get("pipelines", "pl-0")["metadata"]["annotations"]
        )
        <= 16
    )


@pytest.mark.parametrize("keep", [None, True, False])
@story
async def test_after_the_time_limit_one_is_deleted_only_by_consent(world, keep):
    configure(world, pipeline={"maxRecyclableDurationMinutes": 5, "keepUndrainedPipelines": keep})
    await with_one_that_cannot_drain(world)
    if keep is False:
        world.referee.waived.add(NO_LOSS)
    await world.wait(200)
    assert world.states("pipelines").get("pl-0") == (None if keep is False else "recyclable-expired")
    assert ("DrainIncomplete" in world.events()) == (keep is False)


@story
async def test_the_rollouts_consent_to_data_loss_ends_an_expired_one(world):
    configure(world, pipeline={"maxRecyclableDurationMinutes": 5})
    await with_one_that_cannot_drain(world)
    await world.wait(200)
    world.referee.waived.add(NO_LOSS)
    world.mark("pipelinerollouts", "pl", annotations={labels.ALLOW_DATA_LOSS: "true"})
    await world.until(is_gone(world), 5)
    assert "DrainIncomplete" in world.events()
