"""Operators whose Leases are in different namespaces."""

import asyncio

import pytest

from tests.simulation.manifests import NAME, NAMESPACE, ray_cluster
from tests.simulation.model import loop
from tests.simulation.model.apiserver import ApiServer, stamp
from tests.simulation.model.process import Process
from trimtab.engine.operator import EngineOptions
from trimtab.kube.lease import SCOPE, WRITER, WRITERS_SCOPE
from trimtab.model.meta import Key
from trimtab.ray.cluster.planner import ray_cluster_kind
from trimtab.ray.settings import Settings


def start(server, home, namespaces=(), identity=""):
    options = EngineOptions(
        identity or home, Key(home, "leader"), namespaces=namespaces, avoid_competitors=True, concurrency=1
    )
    return Process(server, [ray_cluster_kind(Settings())], None, options, 0)


def has_acted(process):
    return any(each.is_write and each.route.plural != "leases" for each in process.connection.exchanges)


async def keep_lease(server, arguments, annotations):
    """As KubeRay does."""
    if arguments is not None:
        spec = {"containers": [{"name": "operator", "args": arguments}]}
        server.create("pods", {"metadata": {"name": "kuberay-1", "namespace": "theirs"}, "spec": spec})
    metadata = {"name": "leader", "namespace": "theirs", "annotations": annotations}
    server.create(
        "leases",
        {"metadata": metadata, "spec": {"holderIdentity": "kuberay-1_abc", "leaseDurationSeconds": 15}},
    )
    while True:
        server.patch("leases", "theirs", "leader", {"spec": {"renewTime": stamp()}})
        await asyncio.sleep(2)


@pytest.mark.parametrize(
    ("arguments", "annotations", "acts"),
    [
        ([], {}, False),
        (None, {}, False),
        (["--watch-namespace", "a,b"], {}, True),
        (["-watch-namespace=a"], {}, True),
        ([f"--watch-namespace=a,{NAMESPACE}"], {}, False),
        (["--watch-namespace=$(THEIRS)"], {}, False),
        (["--watch-namespace=a", "--config=/etc/config"], {}, False),
        (None, {SCOPE: "a"}, True),
        (None, {SCOPE: "a", WRITER: "an earlier holder", WRITERS_SCOPE: ""}, True),
        (None, {WRITER: "an earlier holder", WRITERS_SCOPE: "a"}, False),
    ],
)
def test_it_stands_back_wherever_another_program_may_be_and_only_while_that_lives(
    arguments, annotations, acts
):
    async def main():
        server = ApiServer()
        server.create("rayclusters", ray_cluster())
        competitor = asyncio.create_task(keep_lease(server, arguments, annotations))
        await asyncio.sleep(1)
        ours = start(server, "ours", [NAMESPACE])
        await asyncio.sleep(60)
        assert (has_acted(ours), not ours.operator.problems()) == (acts, acts)
        competitor.cancel()
        await asyncio.sleep(20)  # Its standby might still take over.
        assert has_acted(ours) == acts
        await asyncio.sleep(15)
        assert has_acted(ours)

    loop.run(main())


@pytest.mark.parametrize("head_start", [0, 5])
def test_of_two_trimtabs_exactly_one_acts(head_start):
    async def main():
        server = ApiServer()
        first = start(server, "z")
        await asyncio.sleep(head_start)
        second = start(server, "a")
        await asyncio.sleep(1)
        server.create("rayclusters", ray_cluster())
        await asyncio.sleep(60)
        assert [has_acted(first), has_acted(second)] == [bool(head_start), not head_start]

    loop.run(main())


async def beside_kuberay(arguments):
    server = ApiServer()
    server.create("rayclusters", ray_cluster())
    competitor = asyncio.create_task(keep_lease(server, arguments, {}))
    await asyncio.sleep(1)
    return server, competitor, start(server, "ours", [NAMESPACE])


def test_it_reports_only_on_what_it_manages():
    async def main():
        server, competitor, ours = await beside_kuberay([])
        unready = {"conditions": [{"type": "Ready", "status": "False", "reason": "Theirs"}]}
        server.patch("rayclusters", NAMESPACE, NAME, {"status": unready}, "status")
        await asyncio.sleep(10)
        assert ours.leading
        assert list(ours.operator.metrics.objects.collect()) == []
        competitor.cancel()
        await asyncio.sleep(40)
        assert [each.name for each in ours.operator.metrics.objects.collect()] == ["trimtab_unmet_condition"]

    loop.run(main())


@pytest.mark.parametrize("offset", [0.1, 0.7, 1.3, 1.9])
@pytest.mark.parametrize(("ending", "limit"), [(Process.terminate, 0.2), (Process.kill, 17.5)])
def test_a_standby_does_not_wait_for_its_next_try(ending, limit, offset):
    async def main():
        server = ApiServer()
        leader = start(server, "ours", identity="first")
        await asyncio.sleep(1)
        standby = start(server, "ours")
        await asyncio.sleep(9 + offset)
        ending(leader)
        await asyncio.sleep(limit)
        assert standby.leading

    loop.run(main())


def test_a_lease_that_nobody_renews_is_taken_as_it_expires():
    async def main():
        server, spec = ApiServer(), {"holderIdentity": "dead", "leaseDurationSeconds": 15}
        server.create("leases", {"metadata": {"name": "leader", "namespace": "ours"}, "spec": spec})
        standby = start(server, "ours")
        await asyncio.sleep(14.9)
        assert not standby.leading
        await asyncio.sleep(0.3)
        assert standby.leading

    loop.run(main())


def test_a_stalled_watch_is_not_a_competitors_death():
    async def main():
        _, competitor, ours = await beside_kuberay([])
        await asyncio.sleep(10)
        ours.connection.hold_watch("leases", 90)
        await asyncio.sleep(120)
        assert not has_acted(ours)
        competitor.cancel()
        await asyncio.sleep(35)
        assert has_acted(ours)

    loop.run(main())


def test_a_failed_look_at_a_competitors_pod_is_repeated():
    def lose_reply(exchange):
        exchange.reply_lost = str(exchange).endswith("kuberay-1")

    async def main():
        _, _rival, ours = await beside_kuberay(["--watch-namespace=a"])
        ours.connection.on_send.append(lose_reply)
        await asyncio.sleep(20)
        assert not has_acted(ours)
        ours.connection.on_send.clear()
        await asyncio.sleep(10)
        assert has_acted(ours)

    loop.run(main())


def test_a_late_answer_about_one_holder_is_not_taken_for_the_next():
    def delay(exchange):
        exchange.delay = 5 if str(exchange).endswith("kuberay-1") else 0

    async def main():
        server, _rival, ours = await beside_kuberay(["--watch-namespace=a"])
        ours.connection.on_send.append(delay)
        await asyncio.sleep(2)
        server.patch("leases", "theirs", "leader", {"spec": {"holderIdentity": "kuberay-2_abc"}})
        await asyncio.sleep(20)
        assert not has_acted(ours)

    loop.run(main())
