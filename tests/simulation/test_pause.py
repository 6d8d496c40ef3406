"""The engine sends no call for a paused object, whatever its planner asks for."""

from dataclasses import replace

import pytest

from tests.simulation.manifests import NAME, NAMESPACE
from tests.simulation.stories import ready_cluster, story
from tests.simulation.world import Setup
from trimtab.model.pod import POD
from trimtab.planning.plan import Plan
from trimtab.planning.requests import HttpGet, HttpSend, PodId
from trimtab.ray.cluster.planner import ray_cluster_kind
from trimtab.ray.settings import Settings


@pytest.mark.parametrize("is_staged", [True, False], ids=["in a stage", "among the requests"])
@story
async def test_a_paused_object_is_read_and_not_called(is_staged):
    kind, sent = ray_cluster_kind(Settings()), []

    def plan(observed):
        if not observed.paused:
            return kind.plan(observed)
        head = PodId.of(next(pod for pod in observed.owned(POD) if "head" in pod.name))
        read, call = HttpGet(head, 8265, "/read"), HttpSend(head, 8265, "/call", b"{}", "it is a test")
        return Plan([[call]], requests=[read]) if is_staged else Plan(requests=[read, call])

    async def send(call):
        sent.append(call.path)
        return b""

    async with ready_cluster(Setup(), kinds=[replace(kind, plan=plan)]) as world:
        world.processes[0].dialer.send = send
        pause = {"metadata": {"annotations": {"trimtab/paused": "true"}}}
        world.server.patch("rayclusters", NAMESPACE, NAME, pause)
        await world.wait(30)

        assert sent == ["/read"]
