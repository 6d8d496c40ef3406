"""What the model promises about nodes, since the referees and stories rest on it."""

from datetime import datetime

from msgspec.json import decode

from tests.simulation.manifests import foreign_pod
from tests.simulation.model import node_leases
from tests.simulation.model.loop import wall_clock
from tests.simulation.model.nodes import node_of
from tests.simulation.stories import story
from tests.simulation.world import Setup, running
from trimtab.kube import ApiRequest

LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{node_leases.NAMESPACE}/leases"


async def stale_leases(world):
    reply = await world.processes[0].connection.send(ApiRequest("GET", LEASES))
    renewals = {
        each["spec"]["holderIdentity"]: each["spec"]["renewTime"] for each in decode(reply.body)["items"]
    }
    ages = {name: wall_clock() - datetime.fromisoformat(at).timestamp() for name, at in renewals.items()}
    return [name for name, age in ages.items() if age > node_leases.RENEW_EVERY + 0.1]


@story
async def test_a_lease_stands_still_while_its_kubelet_is_silent():
    async with running(Setup()) as world:
        world.nodes.set(world.nodes.machines["node-1"], kubelet=False)
        world.nodes.set(world.nodes.machines["node-2"], cable=False)
        await world.wait(11)
        assert await stale_leases(world) == ["node-1", "node-2"]

        world.nodes.set(world.nodes.machines["node-2"], cable=True)
        await world.wait(10)
        assert await stale_leases(world) == ["node-1"]


@story
async def test_the_scheduler_obeys_cordons_taints_and_affinity():
    def away_from(name):
        return {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [name]}]}

    required = {"nodeSelectorTerms": [away_from("node-2")]}
    affinity = {
        "requiredDuringSchedulingIgnoredDuringExecution": required,
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": away_from("node-3")}],
    }
    async with running(Setup()) as world:
        world.server.patch("nodes", "", "node-0", {"spec": {"unschedulable": True}})
        world.nodes.set_taint("node-1", "example.com/busy", True, "NoSchedule")
        for number in range(10):
            pod = foreign_pod(f"pod-{number}", {})
            pod["spec"]["affinity"] = {"nodeAffinity": affinity}
            world.server.create("pods", pod)
        await world.wait(1)
        assert set(map(node_of, world.storage.all("pods"))) == {"node-4"}
