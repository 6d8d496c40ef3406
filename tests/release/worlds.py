"""Runs a simulation so that names and UIDs do not depend on how many requests the operator makes."""

import random
from contextlib import asynccontextmanager
from hashlib import sha256
from types import SimpleNamespace
from unittest import mock
from uuid import UUID

from tests.simulation.model import process
from tests.simulation.model.loop import now
from tests.simulation.model.storage import key_of
from tests.simulation.world import running


@asynccontextmanager
async def repeatable(setup, make_world):
    """The operator draws the same random names until `world.stage` changes."""

    class Steady(random.Random):
        def getrandbits(self, count):
            is_for_names = count >= 128
            return (
                random.Random(world.stage).getrandbits(count) if is_for_names else super().getrandbits(count)
            )

    with mock.patch.object(process, "random", SimpleNamespace(Random=Steady)):
        async with running(setup, make_world) as world:
            world.stage = "before"
            _derive_uids_from_names(world.storage)
            _keep_crashing_pods_down(world.server)
            if hasattr(world, "nodes"):
                world.rng.choice = lambda usable_nodes: usable_nodes[0]
            yield world


async def until(world, reached, patience=600):
    began = now()
    while not reached():
        assert now() - began < patience, "it never happened"
        await world.wait(0.5)


def _derive_uids_from_names(storage):
    put = storage.put

    def put_with_uid(plural, body):
        # Only a loaded object has a version before it is stored.
        if "resourceVersion" not in body["metadata"] and plural != "events":
            births = sum(not each.old and key_of(each.new) == key_of(body) for each in storage.log[plural])
            digest = sha256(f"{plural} {key_of(body)} {births}".encode()).digest()
            body = body | {"metadata": body["metadata"] | {"uid": str(UUID(bytes=digest[:16], version=4))}}
        return put(plural, body)

    storage.put = put_with_uid


def _keep_crashing_pods_down(server):
    """The model's kubelets know no crash loop, so they may not overwrite a status that says `holdStatus`."""
    patch = server.patch

    def patch_unless_held(plural, namespace, name, changes, subresource=""):
        present = server.get(plural, namespace, name)
        if subresource == "status" and present.get("status", {}).get("holdStatus"):
            return present
        return patch(plural, namespace, name, changes, subresource)

    server.patch = patch_unless_held
