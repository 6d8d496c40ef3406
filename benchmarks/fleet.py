"""`make fleet`: how long a fleet of small clusters takes to become ready, and at what cost.

It runs the operator, and then the floor: a bare client that makes the same pods and Services with no
operator. Each gets a fresh control plane with simulated nodes.
"""

import argparse
import asyncio
import os
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path

import msgspec
import uvloop

from tests.support.audit import Audit
from tests.support.manifests import group, ray_cluster
from tests.support.operator import Operator, install
from trimtab.cli.connection import connect
from trimtab.kube.api import Api
from trimtab.model import conditions
from trimtab.model.core import Custom
from trimtab.model.meta import Json, Resource, View
from trimtab.model.observed import Observed
from trimtab.model.plan import Create
from trimtab.model.pod import POD
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.planner import plan
from trimtab.ray.settings import Settings
from trimtab.sandbox import Options, Sandbox

NAMESPACE, WORKERS, CLIENTS = "default", 3, 16
RAY = "2.55.0"  # Before Ray needed a token, so that a cluster is four pods and a Service.


@contextmanager
def control_plane() -> Iterator[Sandbox]:
    options = Options(simulated_nodes=100, audit=True)
    with tempfile.TemporaryDirectory() as folder, Sandbox.start(Path(folder), options) as box:
        install(box)
        yield box


def manifest(number: int) -> Json:
    return ray_cluster(f"fleet-{number}", [group(replicas=WORKERS, ray=RAY)], ray=RAY)


async def submit_cluster(api: Api, number: int) -> Custom:
    return await api.create(RAY_CLUSTER, NAMESPACE, manifest(number))


async def submit_everything(api: Api, number: int) -> None:
    decided = plan(Observed(await submit_cluster(api, number), time.time(), number), Settings())
    for action in (action for stage in decided.stages for action in stage):
        if isinstance(action, Create):
            await api.create(action.resource, NAMESPACE, action.body)


async def time_until_ready(
    box: Sandbox,
    clusters: int,
    submit: Callable[[Api, int], Awaitable[object]],
    watched: Resource[View],
    expected: int,
) -> float:
    async with connect(str(box.kubeconfig), None) as connection, asyncio.TaskGroup() as tasks:
        api, numbers, ready = connection.api, iter(range(clusters)), set()

        async def client() -> None:
            for number in numbers:
                await submit(api, number)

        began = time.monotonic()
        for _ in range(CLIENTS):
            tasks.create_task(client())
        while len(ready) < expected:  # The API server may end a watch that falls behind.
            async with aclosing(api.watch(watched, NAMESPACE, 0, {})) as events:
                async for event in events:
                    if event.type == "BOOKMARK":
                        continue
                    seen = msgspec.json.decode(event.object, type=Progress)
                    if conditions.holds(seen.status, "Ready"):
                        ready.add(seen.name)
                    if len(ready) == expected:
                        break
        return time.monotonic() - began


class Progress(View, frozen=True):
    status: Json = {}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main(clusters: int) -> None:
    with control_plane() as box:
        operator = Operator(box).wait_ready()
        audit = Audit(box)
        seconds = uvloop.run(time_until_ready(box, clusters, submit_cluster, RAY_CLUSTER, clusters))
        time.sleep(10)  # Events trail the work.
        cpu, memory = cpu_seconds(operator.process.pid), operator.peak_memory_mib()
        writes = Counter(f"{call.verb} {call.resource}" for call in audit.writes())
        operator.stop()
    with control_plane() as box:
        floor = uvloop.run(time_until_ready(box, clusters, submit_everything, POD, clusters * (WORKERS + 1)))
    print(f"{clusters} clusters of a head and {WORKERS} workers, on {os.cpu_count()} cores")
    print(f"ready after  {seconds:.1f} s, which is {seconds / floor:.2f} times the floor's {floor:.1f} s")
    print(f"operator     {cpu:.1f} s of CPU, {memory:.0f} MiB at its peak")
    print(f"writes       {writes.total() / clusters:.1f} a cluster: {dict(writes.most_common())}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=1000)
    main(parser.parse_args().clusters)
