"""How most stories begin."""

import yaml

from tests.simulation.rollouts.world import HOME
from tests.support import rollouts
from trimtab.numaflow import config


def configure(world, **file):
    world.create(
        rollouts.config_map(
            config.NAME, {config.KEY: yaml.safe_dump({"defaultUpgradeStrategy": "progressive"} | file)}
        ),
        HOME,
    )


def controller_objects(version):
    name = "numaflow-controller{{ .InstanceSuffix }}"
    pods = {"spec": {"containers": [{"name": "controller", "image": f"numaflow:{version}"}]}}
    return [
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name},
            "spec": {"template": pods},
        },
        rollouts.config_map(f"only-in-{version}", {"instance": "{{.InstanceID}}"}),
    ]


def definitions(**objects_by_version):
    listed = [
        {"version": version, "fullSpec": yaml.safe_dump_all(objects)}
        for version, objects in objects_by_version.items()
    ]
    data = {"definitions.yaml": yaml.safe_dump({"controllerDefinitions": listed})}
    return rollouts.config_map("definitions", data, "numaflow-controller-definitions")


async def with_mono_vertex(world, **options):
    world.create(rollouts.mono_vertex(**options))
    await world.wait(20)
    assert world.condition("mv", "Ready")["status"] == "True"


async def with_pipeline(world, strategy="progressive", **options):
    world.create(rollouts.preference(strategy))
    world.create(rollouts.isb_service())
    world.create(rollouts.pipeline(**options))
    await world.wait(30)
    assert world.numaflow.backlog["pl-0"]


async def with_controller(world):
    world.create(definitions(v1=controller_objects("v1"), v2=controller_objects("v2")), HOME)
    world.create(rollouts.controller_rollout("v1"))
    await world.wait(10)
    assert world.condition("numaflow-controller", "Ready")["status"] == "True"
