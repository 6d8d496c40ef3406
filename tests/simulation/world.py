"""Everything at once: a model of Kubernetes and Ray, real operators on it, and a referee."""

import asyncio
import itertools
import logging
import random
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

import structlog

from tests.simulation.cluster_referee import ClusterReferee
from tests.simulation.harm.consent import PROTECTIONS
from tests.simulation.manifests import NAME, NAMESPACE, is_live, pods_of, ray_cluster
from tests.simulation.model.apiserver import ApiServer
from tests.simulation.model.batch import JobController
from tests.simulation.model.controllers import GarbageCollector, Quotas
from tests.simulation.model.kubelets import Kubelets
from tests.simulation.model.loop import later, now
from tests.simulation.model.nodes import Nodes
from tests.simulation.model.process import Process
from tests.simulation.model.ray import Partitions, PodNetwork, StateApi
from tests.simulation.model.ray_jobs import DRAIN_CONTAINER, JobApi
from tests.simulation.model.storage import EVERYTHING
from trimtab.engine.leadership.election import LeaseTimings
from trimtab.engine.operator import EngineOptions
from trimtab.model.meta import Key
from trimtab.ray.cluster.planner import ray_cluster_kind
from trimtab.ray.settings import Failover, Settings

LEASE = Key("trimtab", "leader")
SLOW_LEASE = LeaseTimings(duration=45, renew_deadline=30, retry_period=12)
"""At the stock timings, most of a history's work would be renewals."""


@dataclass(frozen=True)
class Setup:
    seed: int = 0
    operators: int = 1
    lease: bool = False
    workers: int = 2
    ray_version: str = "2.55.0"
    nodes: int = 5
    annotations: tuple = ()
    """The cluster's, as pairs."""
    protected: bool = False
    """Whether the workers' template asks that they not be disrupted."""
    drain_on_cordon: bool = False
    fast: bool = False
    """These two are the operator's flags."""


def settings_for(setup):
    failover = Failover.FAST if setup.fast else Failover.DEFAULT
    return Settings(drain_on_cordon=setup.drain_on_cordon, failover=failover)


class World:
    """For a RayCluster. Another kind's world passes its own kinds and referee, and adds its controllers."""

    def __init__(self, setup, kinds=None, referee=ClusterReferee, lease_timings=SLOW_LEASE):
        self.setup, self.rng = setup, random.Random(setup.seed)
        self.server = ApiServer()
        self.storage = self.server.storage
        GarbageCollector(self.server)
        Quotas(self.server)
        self.nodes = Nodes(self.server, self.rng, setup.nodes)
        self.kubelets = Kubelets(self.server, self.nodes, delay=self.rng.choice((0.5, 2)))
        self.partitions = Partitions()
        self.job_api = JobApi(self.kubelets)
        self.kubelets.programs[DRAIN_CONTAINER] = self.job_api.drain_directly
        JobController(self.server)
        self.dashboard = [StateApi(self.kubelets), self.job_api]
        """What a head's dashboard serves. See `PodNetwork`."""
        self.referee = referee(self)
        self.log, self.traps = [], []
        self.everyone = []
        """Every process that has ever run."""
        self._kinds, self._lease_timings = kinds or [ray_cluster_kind(settings_for(setup))], lease_timings
        self._serials = itertools.count()
        self.processes = []
        self._changed = asyncio.Event()
        self.storage.listen(EVERYTHING, lambda _: self._changed.set())

    @property
    def cluster(self):
        return self.storage.get("rayclusters", NAMESPACE, NAME)

    def live_pods(self):
        return list(filter(is_live, pods_of(self.storage, self.cluster))) if self.cluster else []

    def start_operators(self):
        self.processes = [self._start() for _ in range(self.setup.operators)]

    def create_cluster(self):
        manifest = ray_cluster(ray_version=self.setup.ray_version, a=self.setup.workers)
        if self.setup.annotations:
            manifest["metadata"]["annotations"] = dict(self.setup.annotations)
        for group in manifest["spec"]["workerGroupSpecs"] if self.setup.protected else ():
            group["template"] = group["template"] | {"metadata": {"annotations": PROTECTIONS}}
        self.server.create("rayclusters", manifest)

    def new_network(self):
        return PodNetwork(self.kubelets, self.dashboard)

    def fresh_name(self, prefix):
        return f"{prefix}-{next(self._serials)}"

    def restart(self, process, downtime, *, gracefully=False):
        if process.told_to_end:
            return
        process.terminate() if gracefully else process.kill()
        later(downtime, self._replace, self.processes.index(process))

    async def wait(self, seconds):
        await asyncio.sleep(seconds)
        self.referee.blow_whistle()

    async def wait_until(self, reached, patience):
        """Returns in the very instant of the change, so that the next step can race with its consequences."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not reached():
                    self._changed.clear()
                    await self._changed.wait()
        self.referee.blow_whistle()

    async def go_through(self, steps):
        for step in steps:
            self.note(repr(step))
            if pause := step.take(self):
                await pause
        self.note("the faults hold still")

    def note(self, text):
        self.log.append((now(), text))

    def _replace(self, slot):
        self.processes[slot] = self._start()

    def _start(self):
        lease = LEASE if self.setup.lease else None
        options = EngineOptions(f"operator-{len(self.everyone)}", lease, self._lease_timings, concurrency=2)
        network = self.new_network()
        network.partitions = self.partitions
        process = Process(self.server, self._kinds, network, options, self.rng.getrandbits(32))
        process.connection.on_send.append(lambda exchange: self._spring_trap(process, exchange))
        self.referee.watch(process, network)
        self.everyone.append(process)
        return process

    def _spring_trap(self, process, exchange):
        self.traps = [trap for trap in self.traps if not trap.springs_on(process, exchange)]


@asynccontextmanager
async def running(setup, make_world=World, **options):
    """A world whose referee has the last word. Any failure in it comes with a journal of what happened."""
    world = make_world(setup, **options)
    with _logs_to(world):
        try:
            world.start_operators()
            yield world
            world.referee.blow_whistle()
        except Exception as error:
            error.add_note(_journal(world))
            raise
        finally:
            for process in world.everyone:
                process.kill()
            await asyncio.gather(*(process.task for process in world.everyone), return_exceptions=True)


@contextmanager
def _logs_to(world):
    def record(_, level, entry):
        world.note(f"    log: {entry['event']}")
        if level in ("error", "exception", "critical"):
            world.referee.logged_error(entry)
        raise structlog.DropEvent

    before = structlog.get_config()
    structlog.configure(
        processors=[structlog.processors.format_exc_info, record],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        cache_logger_on_first_use=False,
    )
    try:
        yield
    finally:
        structlog.configure(**before)


def _journal(world, lines=120):
    entries = list(world.log)
    for process in world.everyone:
        for each in process.connection.exchanges:
            if each.route.plural not in ("leases", "events") and (each.is_write or each.route.name):
                fate = f"{each.reply.code} at {each.landed_at:.3f}" if each.reply else "in flight"
                lost = ", reply lost" * each.reply_lost
                entries.append((each.sent_at, f"  {process.options.identity}: {each} -> {fate}{lost}"))
    entries.sort(key=lambda entry: entry[0])
    return "\n".join(f"{at:9.3f} {text}" for at, text in entries[-lines:])
