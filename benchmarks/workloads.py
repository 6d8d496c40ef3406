"""The workloads. Each returns its figures; those that follow `fleet` use the fleet that it has made."""

import asyncio
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.clients import (
    NAMESPACE,
    Glimpse,
    children,
    cluster,
    in_parallel,
    is_ready_cluster,
    is_ready_pod,
    resize,
    submit,
    time_until,
)
from benchmarks.stage import FLOOR, NODES, Figures, Stage
from tests.support.audit import Audit
from tests.support.kube import Kube
from tests.support.manifests import ray_job
from trimtab.model.pod import POD
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB

WORKERS, REACTIONS, REST_SECONDS, HEALING_PATIENCE = 3, 20, 30, 180

Workload = Callable[[Stage], Awaitable[Figures]]


async def _measured(stage: Stage, timed: Awaitable[float]) -> Figures:
    figures: Figures = {}
    with stage.costs(figures):
        figures["seconds"] = await timed
        await stage.settle()
    return figures


def _until_ready(stage: Stage, work: Awaitable[object], clusters: int, pods: int) -> Awaitable[float]:
    """An operator is done when it says so. The floor writes no status."""
    if stage.contender == FLOOR:
        return time_until(stage, work, pods)
    return time_until(stage, work, clusters, is_ready_cluster, RAY_CLUSTER)


async def fleet(size: int, stage: Stage) -> Figures:
    # Kubernetes' EndpointSlice controller takes time in proportion to a namespace's pods times its Services.
    namespaces = [
        NAMESPACE,
        *(Kube(stage.box).in_new_namespace().namespace for _ in range((size - 1) // 1000)),
    ]
    work = in_parallel(size, lambda n: submit(stage, cluster(f"fleet-{n}", WORKERS), namespaces[n // 1000]))
    return await _measured(stage, _until_ready(stage, work, size, size * (WORKERS + 1)))


async def one_large_cluster(stage: Stage, workers: int = 5000) -> Figures:
    async def work() -> None:
        stored = await stage.user.create(RAY_CLUSTER, NAMESPACE, cluster("large", workers))
        if stage.contender == FLOOR:
            service, head, worker, *_ = children(stored)
            for each in (service, head):
                await stage.account.create(each.resource, NAMESPACE, each.body)
            named = lambda n: worker.body | {"metadata": worker.body["metadata"] | {"name": f"large-{n}"}}  # noqa: E731
            await in_parallel(workers, lambda number: stage.account.create(POD, NAMESPACE, named(number)))

    return await _measured(stage, _until_ready(stage, work(), 1, workers + 1))


async def jobs(stage: Stage, count: int = 1000) -> Figures:
    """Until each is Running on a cluster of its own. Simulated nodes run no Ray, so none can finish."""

    async def one(number: int) -> None:
        own = cluster(f"job-{number}", 1)
        await stage.user.create(RAY_JOB, NAMESPACE, ray_job(f"job-{number}", cluster=own))
        if stage.contender == FLOOR:
            await submit(stage, own)

    def is_running(job: Glimpse) -> bool:
        return job.status.job_deployment_status == "Running"

    goal = (count * 2, is_ready_pod, POD) if stage.contender == FLOOR else (count, is_running, RAY_JOB)
    figures: Figures = {}
    with stage.costs(figures):
        figures["seconds"] = await time_until(stage, in_parallel(count, one), *goal, patience=600)
    return figures


async def beside_a_scale_up(stage: Stage, workers: int = 2000) -> Figures:
    """How long a small cluster takes while a large one grows."""
    await _until_ready(stage, submit(stage, cluster("large", 0)), 1, 1)
    await resize(stage, "large", workers)
    await asyncio.sleep(2)
    small = {"fieldSelector": "metadata.name=small"}
    work = submit(stage, cluster("small", WORKERS))
    return {"seconds": await time_until(stage, work, 1, is_ready_cluster, RAY_CLUSTER, small)}


async def rest(stage: Stage) -> Figures:
    figures: Figures = {}
    with stage.costs(figures):
        await asyncio.sleep(REST_SECONDS)
    return figures


async def reaction(stage: Stage) -> Figures:
    """Until the API server receives the request for a new pod, from when a change was sent and answered."""
    delays: dict[str, list[float]] = defaultdict(list)
    for number in range(REACTIONS):
        name = f"fleet-{number}"
        selector = f"{labels.CLUSTER}={name},{labels.NODE_TYPE}={labels.WORKER}"
        pod, *_ = await stage.user.list(POD, NAMESPACE, {"labelSelector": selector})
        changes = {
            "deletion": stage.user.delete(POD, pod.key, pod.uid),
            "edit": resize(stage, name, WORKERS + 1),
        }
        for what, change in changes.items():
            for since, delay in zip(("sent", "answered"), await _delays(stage, change), strict=True):
                delays[f"{what} {since}, ms"].append(delay)
    for number in range(REACTIONS):
        await resize(stage, f"fleet-{number}", WORKERS)
    await stage.settle()
    return {name: statistics.median(each) * 1000 for name, each in delays.items()}


async def _delays(stage: Stage, change: Awaitable[object], patience: float = 300) -> tuple[float, float]:
    audit, sent_at = Audit(stage.box), time.time()
    await change
    answered_at = time.time()
    while time.time() < sent_at + patience:
        await asyncio.sleep(0.4)
        if creates := audit.matching("create", "pods"):
            return creates[0].at - sent_at, creates[0].at - answered_at
    return math.inf, math.inf


async def restart(size: int, stage: Stage) -> Figures:
    """`seconds` is from the new process's start until it acts on an edit made then."""
    figures, edited = Figures(), f"fleet-{min(size, 1000) - 1}"
    stage.stop()
    stage.process = None
    with stage.costs(figures) as audit:
        stage.start()
        figures["seconds"], _ = await _delays(stage, resize(stage, edited, WORKERS + 1))
        await stage.settle()
    figures["unprovoked writes"] = sum(
        not each.name.startswith(edited) and each.name != "" for each in audit.writes()
    )
    return figures


async def node_loss(size: int, stage: Stage) -> Figures:
    """A tenth of the nodes fall silent. Kubernetes itself takes about 50 s to notice."""
    lost = set(stage.box.nodes[: NODES // 10])

    def serves(pod: Glimpse) -> bool:
        return is_ready_pod(pod) and pod.spec.node_name not in lost

    async def cut() -> None:
        for node in lost:
            stage.box.cut(node)

    figures: Figures = {}
    with stage.costs(figures):
        figures["seconds"] = await time_until(
            stage, cut(), size * (WORKERS + 1), serves, patience=HEALING_PATIENCE
        )
    return figures


def _after_fleet(size: int, **sequels: Workload) -> dict[str, Workload]:
    return {f"fleet-{size}": partial(fleet, size)} | {
        f"{name}-{size}": each for name, each in sequels.items()
    }


SCENES: list[dict[str, Workload]] = [
    _after_fleet(100),
    _after_fleet(
        1000, rest=rest, reaction=reaction, restart=partial(restart, 1000), loss=partial(node_loss, 1000)
    ),
    _after_fleet(10_000, restart=partial(restart, 10_000)),
    {"large-cluster": one_large_cluster},
    {"jobs": jobs},
    {"beside-a-scale-up": beside_a_scale_up},
]
"""The workloads of one scene share a control plane, and the first prepares the others."""

WITH_A_FLOOR = ("fleet", "large", "jobs")
