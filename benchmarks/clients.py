"""The user's requests in a benchmark, and the floor's: creating the same pods with no operator."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing, suppress

import msgspec

from benchmarks.testbed import FLOOR, Testbed
from tests.support.manifests import group, ray_cluster
from trimtab.kube.errors import KubeError
from trimtab.model.core import Custom
from trimtab.model.meta import Json, Key, Part, Resource, View
from trimtab.model.pod import POD
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Create
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.planner import plan
from trimtab.ray.settings import Settings

NAMESPACE, CLIENTS = "default", 16
RAY = "2.55.0"  # Before Ray needed a token, so that a cluster is its pods and a Service.


class _Condition(Part, frozen=True):
    type: str
    status: str


class _Status(Part, frozen=True):
    state: str = ""
    job_deployment_status: str = ""
    conditions: tuple[_Condition, ...] = ()


class _Spec(Part, frozen=True):
    node_name: str = ""


class _Meta(Part, frozen=True):
    name: str = ""
    resource_version: str = "0"
    deletion_timestamp: str = ""


class Progress(Part, frozen=True):
    """Only the fields that show progress, since the watcher shares the machine with what it measures."""

    metadata: _Meta
    spec: _Spec = _Spec()
    status: _Status = _Status()


def is_ready_pod(pod: Progress) -> bool:
    return _Condition("Ready", "True") in pod.status.conditions and not pod.metadata.deletion_timestamp


def is_ready_cluster(cluster: Progress) -> bool:
    return cluster.status.state == "ready"


def cluster(name: str, workers: int) -> Json:
    groups = [group(replicas=workers, ray=RAY, minReplicas=0, maxReplicas=10_000, rayStartParams={})]
    return ray_cluster(name, groups, ray=RAY, head={"rayStartParams": {}})


async def submit(testbed: Testbed, manifest: Json, namespace: str = NAMESPACE) -> None:
    stored = await testbed.user.create(RAY_CLUSTER, namespace, manifest)
    if testbed.contender == FLOOR:
        for each in children(stored):
            await testbed.account.create(each.resource, namespace, each.body)


def children(stored: Custom) -> Iterator[Create]:
    """What Trimtab's first pass would make."""
    stages = plan(Observed(stored, time.time()), Settings()).stages
    return (action for actions in stages for action in actions if isinstance(action, Create))


async def resize(testbed: Testbed, name: str, workers: int) -> None:
    groups = cluster(name, workers)["spec"]["workerGroupSpecs"]
    await testbed.user.patch(RAY_CLUSTER, Key(NAMESPACE, name), {"spec": {"workerGroupSpecs": groups}})


async def in_parallel(count: int, act: Callable[[int], Awaitable[object]]) -> None:
    async def client(numbers: Iterable[int]) -> None:
        for number in numbers:
            await act(number)

    shared = iter(range(count))
    await asyncio.gather(*(client(shared) for _ in range(CLIENTS)))


async def time_until(
    testbed: Testbed,
    work: Awaitable[object],
    count: int,
    test: Callable[[Progress], bool] = is_ready_pod,
    resource: Resource[View] = POD,
    query: dict[str, str] | None = None,
    timeout: float = 3600,
) -> float:
    """Seconds from the start of the work until so many objects pass the test. Infinite if they never do."""
    began = time.monotonic()
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await asyncio.gather(work, _count(testbed, resource, query or {}, test, count))
            return time.monotonic() - began
    return math.inf


async def _count(
    testbed: Testbed,
    resource: Resource[View],
    query: dict[str, str],
    test: Callable[[Progress], bool],
    count: int,
) -> None:
    passing, version = set[str](), 0
    while True:  # The API server may end a watch that falls behind.
        try:
            async with aclosing(testbed.user.watch(resource, "", version, query)) as events:
                async for event in events:
                    seen = msgspec.json.decode(event.object, type=Progress)
                    version = int(seen.metadata.resource_version)
                    if event.type != "BOOKMARK":
                        (passing.add if event.type != "DELETED" and test(seen) else passing.discard)(
                            seen.metadata.name
                        )
                    if len(passing) >= count:
                        return
        except KubeError:
            passing, version = set(), 0
