"""What is refused, what a tenant cannot reach, how rollouts end, and taking over from Numaplane."""

import pytest

from tests.simulation.rollouts.referee import NO_LOSS
from tests.simulation.rollouts.setups import (
    configure,
    controller_objects,
    definitions,
    with_controller,
    with_mono_vertex,
    with_pipeline,
)
from tests.simulation.rollouts.stories import story
from tests.simulation.rollouts.world import HOME, play
from tests.support.rollouts import config_map, controller_rollout, hpa, mono_vertex, pipeline
from trimtab.numaflow import config, labels
from trimtab.numaflow.config import Settings
from trimtab.numaflow.rollout.child import DEFINITION, Definition, RenderedRider
from trimtab.numaflow.rollout.spec import MAX_BYTES

BINDING = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "admin"}}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (
            {"spec": {"scale": {"min": "2"}}},
            "spec.monoVertex.spec.scale.min: expected `int | null`, got `str`",
        ),
        (
            {"spec": {"sidecars": [{"env": [{"name": "A", "value": 1}]}]}},
            "sidecars[0].env[0].value: expected `str`",
        ),
        ({"spec": {"big": "x" * MAX_BYTES}}, "spec: takes more than 192 KiB"),
        ({"riders": [{"definition": BINDING}]}, "spec.riders[0].definition.kind: RoleBinding is not among"),
        (
            {"riders": [{"definition": hpa() | {"metadata": {"name": "a", "namespace": "kube-system"}}}]},
            "must be team",
        ),
        ({"riders": [{"definition": hpa() | {"apiVersion": "autoscaling/v1"}}]}, "--numaflow-kind"),
        ({"riders": [{"definition": {"kind": "X"}}]}, "spec.riders[0].definition: object missing"),
    ],
)
@story
async def test_a_wrong_spec_is_named_and_the_child_is_untouched(world, change, complaint):
    await with_mono_vertex(world)
    before = world.get("monovertices", "mv-0")
    world.change(mono_vertex("sink:2.0.0", **change))
    await world.rest()
    assert complaint in world.status("mv")["message"]
    assert (world.status("mv")["phase"], world.condition("mv", "Ready")["status"]) == ("Failed", "True")
    assert world.list("monovertices") == [before]
    assert not world.list("rolebindings") + world.list("horizontalpodautoscalers")


@story
async def test_a_rider_slipped_into_the_stored_definition_is_not_made(world):
    await with_mono_vertex(world)
    world.change(mono_vertex(spec={"scale": "wrong"}))  # So that the stored definition is all there is.
    forged = Definition(mono_vertex()["spec"]["monoVertex"]["spec"], riders=(RenderedRider(BINDING),))
    world.mark("monovertices", "mv-0", annotations={DEFINITION.key: forged.encode()})
    await world.rest()
    assert not world.list("rolebindings")


@story
async def test_the_configuration_is_followed_live_and_a_broken_one_changes_nothing(world):
    configure(world)
    await with_mono_vertex(world)
    world.patch("configmaps", config.NAME, {"data": {config.KEY: "a: 1\n b: 2"}}, HOME)
    world.change(mono_vertex("sink:2.0.0", schedule=""))
    await world.rest()
    assert f"ConfigMap {HOME}/{config.NAME}, config.yaml: line 2" in world.status("mv")["message"]
    assert "sink:2.0.0" not in str(world.list("monovertices"))
    quick = "defaultUpgradeStrategy: progressive\n"
    quick += "progressive: {defaultAssessmentSchedule: [{kind: monovertex, schedule: '0,60,5,1'}]}"
    world.patch("configmaps", config.NAME, {"data": {config.KEY: quick}}, HOME)
    await world.wait(20)
    assert world.states("monovertices") == {"mv-1": "promoted"}


@story
async def test_a_pipeline_waits_for_its_isb_rollout_and_says_so(world):
    world.create(pipeline())
    await world.rest()
    assert "There is no ISBServiceRollout default" in world.condition("pl", "Ready")["message"]


@pytest.mark.parametrize("trusted", [False, True])
def test_a_tenants_controller_definitions_count_only_when_trusted(trusted):
    async def tell(world):
        world.create(definitions(v9=controller_objects("v9")))
        world.create(controller_rollout("v9", instanceID="b"))
        await world.rest()
        assert bool(world.get("deployments", "numaflow-controller-b")) == trusted
        assert world.status("numaflow-controller")["phase"] == ("Deployed" if trusted else "Failed")

    play(tell, settings=Settings(HOME, tenant_definitions=trusted))


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (controller_rollout("v7"), "has version 'v7'; they have v1, v2"),
        (controller_rollout("v2", instanceID="a\n---\nkind: RoleBinding"), "spec.controller.instanceID"),
        (controller_rollout("wide"), "ClusterRole is not among the operator's includedResources"),
        (controller_rollout("astray"), "metadata.namespace: must be team"),
    ],
)
@story
async def test_a_controller_that_cannot_be_applied_leaves_everything_running(world, manifest, complaint):
    await with_controller(world)
    await with_pipeline(world, "pause-and-drain")
    astray = config_map("c", {}) | {"metadata": {"name": "c", "namespace": HOME}}
    more = definitions(wide=[BINDING | {"kind": "ClusterRole"}], astray=[astray])
    world.create(more | {"metadata": more["metadata"] | {"name": "more"}}, HOME)
    world.change(manifest)
    await world.rest()
    assert complaint in world.status("numaflow-controller")["message"]
    assert world.get("configmaps", "only-in-v1")
    assert world.pods("pl") == 4


@story
async def test_a_controllers_objects_are_restored(world):
    await with_controller(world)
    world.patch("configmaps", "only-in-v1", {"data": {"instance": "edited"}})
    world.delete("deployments", "numaflow-controller")
    await world.rest()
    assert world.get("configmaps", "only-in-v1")["data"] == {"instance": ""}
    assert world.get("deployments", "numaflow-controller")["metadata"]["labels"] == {
        labels.TRACKING: "numaflow-controller"
    }


@story
async def test_a_controller_outlasts_the_rollouts_that_need_it(world):
    await with_controller(world)
    await with_pipeline(world)
    world.referee.waived.add(NO_LOSS)
    world.delete("numaflowcontrollerrollouts", "numaflow-controller")
    await world.wait(60)
    assert "PipelineRollout pl" in world.condition("numaflow-controller", "Ready")["message"]
    world.delete("pipelinerollouts", "pl")
    world.delete("isbservicerollouts", "default")
    await world.wait(20)
    assert not any(
        map(world.list, ("numaflowcontrollerrollouts", "pipelinerollouts", "pipelines", "deployments"))
    )


@story
async def test_finalizers_end_even_if_nothing_else_does(world):
    await with_controller(world)
    await with_pipeline(world)
    world.referee.waived.add(NO_LOSS)
    world.numaflow.sync = lambda: None
    world.delete("pipelinerollouts", "pl")
    world.delete("numaflowcontrollerrollouts", "numaflow-controller")
    await world.wait(590)
    assert world.get("pipelinerollouts", "pl")
    await world.wait(20)
    assert not world.list("pipelinerollouts") + world.list("numaflowcontrollerrollouts")
    assert world.get("deployments", "numaflow-controller")


def as_numaplane_leaves_it(world):
    """Without anything that only Trimtab writes. The operator starts again on that."""
    world.everyone[-1].kill()
    for child in world.list("monovertices"):
        ours = [key for key in child["metadata"]["annotations"] if key.startswith("trimtab/")]
        state = child["metadata"]["labels"][labels.STATE].replace("trial", "in-progress")
        world.mark(
            "monovertices",
            child["metadata"]["name"],
            annotations=dict.fromkeys(ours),
            labels={labels.STATE: state},
        )
    world.patch("monovertexrollouts", "mv/status", {"status": {"conditions": []}})
    world.start_operators()


@story
async def test_a_settled_child_is_taken_over_without_a_trial_despite_its_defaults(world):
    await with_mono_vertex(world)
    pods = world.list("pods")
    as_numaplane_leaves_it(world)
    world.patch("monovertices", "mv-0", {"spec": {"volumes": []}})
    await world.rest()
    assert (world.states("monovertices"), world.list("pods")) == ({"mv-0": "promoted"}, pods)


@story
async def test_a_trial_is_taken_over_midway(world):
    await with_mono_vertex(world)
    world.change(mono_vertex("crash:2.0.0"))
    await world.wait(8)
    as_numaplane_leaves_it(world)
    await world.wait(5)
    assert (world.pods("mv-0"), world.pods("mv-1")) == (2, 2)
    await world.rest()
    assert world.get("monovertices", "mv-0")["spec"]["scale"] == {"min": 4, "max": 8}
