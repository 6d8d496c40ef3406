"""The real engine and rollout planners, beside stand-ins for Numaflow, its pods and its messages.

An image's name says how it behaves: `crash` and `stable` crash-loop, `slow` is never ready, `stuck` is ready
and takes no message from its buffer. An image in `World.broken_images` crash-loops whatever its name.
"""

import asyncio
from types import SimpleNamespace

from tests.simulation.model import loop
from tests.simulation.model.apiserver import ApiServer, merged, stamp
from tests.simulation.model.controllers import GarbageCollector
from tests.simulation.model.loop import later, now, wall_clock
from tests.simulation.model.process import Process
from tests.simulation.model.storage import EVERYTHING, is_ready, labels_of, name_of, terminating, uid_of
from tests.simulation.rollouts.referee import RolloutReferee
from tests.simulation.world import running
from tests.support.kube import plural_of
from tests.support.numaflow import HANDSHAKE_LOG, Numaflow
from trimtab.engine.operator import EngineOptions
from trimtab.model.meta import moment
from trimtab.numaflow import labels
from trimtab.numaflow.config import Settings
from trimtab.numaflow.kinds import numaflow_kinds

NAMESPACE, HOME = "team", "trimtab-system"
TICK_SECONDS, START_SECONDS, CRASH_SECONDS = 2, 3, 10


def play(story, **options):
    async def main():
        async with running(None, World, **options) as world:
            await story(world)
        return world

    return loop.run(main())


class World:
    def __init__(self, _, crash_at=None, settings=None):
        """`crash_at` counts the writes after `arm`. That one lands, and the operator dies unaware of it."""
        self.server = ApiServer()
        self.storage, self.log, self.everyone = self.server.storage, [], []
        GarbageCollector(self.server)
        self.numaflow = Numaflow(self, now)
        self.referee = RolloutReferee(self)
        self.writes, self._armed, self._crash_at = 0, False, crash_at
        self._kinds = numaflow_kinds(settings or Settings(HOME))
        self.broken_images = set()
        self._dirty = True
        self.storage.listen(EVERYTHING, lambda _: setattr(self, "_dirty", True))
        later(0, self._tick)

    # The operator.

    def start_operators(self):
        options = EngineOptions(f"operator-{len(self.everyone)}", concurrency=1)
        process = Process(self.server, self._kinds, None, options, len(self.everyone))
        process.connection.on_send.append(lambda exchange: self._count(process, exchange))
        self.referee.watch(process, SimpleNamespace(on_dial=[]))
        self.everyone.append(process)

    def arm(self):
        self._armed = True

    def _count(self, process, exchange):
        if self._armed and exchange.is_write and exchange.route.plural != "events":
            self.writes += 1
            if self.writes == self._crash_at:
                self.note("the operator crashes")
                process.kill()
                later(5, self.start_operators)

    def note(self, text):
        self.log.append((now(), text))

    # A client for the user and for the stand-in.

    def list(self, plural):
        return self.storage.all(plural)

    def get(self, plural, name):
        return self.storage.get(plural, NAMESPACE, name)

    def create(self, body, namespace=NAMESPACE):
        return self.server.create(plural_of(body), merged(body, {"metadata": {"namespace": namespace}}))

    def patch(self, plural, name, changes, namespace=NAMESPACE):
        name, _, subresource = name.partition("/")
        return self.server.patch(plural, namespace, name, changes, subresource)

    def delete(self, plural, name):
        self.server.delete(plural, NAMESPACE, name)

    def change(self, manifest):
        old = self.get(plural_of(manifest), name_of(manifest))
        generation = {"metadata": {"generation": old["metadata"]["generation"] + 1}}
        self.storage.put(plural_of(manifest), merged(old, generation) | {"spec": manifest["spec"]})

    def mark(self, plural, name, **marks):
        self.patch(plural, name, {"metadata": marks})

    # What there is to see.

    def states(self, plural):
        return {name_of(each): labels_of(each).get(labels.STATE) for each in self.list(plural)}

    def pods(self, prefix):
        return sum(
            name_of(pod).startswith(f"{prefix}-") and not terminating(pod) for pod in self.list("pods")
        )

    def status(self, name):
        plurals = (each for each in self.storage.objects if each.endswith("rollouts"))
        return next(filter(None, (self.get(plural, name) for plural in plurals))).get("status", {})

    def condition(self, name, type):
        return next((each for each in self.status(name).get("conditions", ()) if each["type"] == type), {})

    def record(self, name):
        return next(
            value
            for key, value in self.status(name)["progressiveStatus"].items()
            if key.startswith("upgrading")
        )

    def events(self):
        return {each["reason"] for each in self.list("events")}

    async def wait(self, seconds):
        await asyncio.sleep(seconds)
        self.referee.blow_whistle()

    async def until(self, reached, patience=600):
        """Returns how long it took."""
        began = now()
        while not reached():
            assert now() - began < patience, "it never happened"
            await self.wait(0.5)
        return now() - began

    async def rest(self):
        """Returns once nothing has been written for longer than any timer of a settled rollout."""
        for _ in range(20):
            version = self.storage.version
            await self.wait(80)
            if self.storage.version == version:
                return
        raise AssertionError("it never came to rest")

    # Kubelets, workload controllers and messages.

    def _tick(self):
        later(TICK_SECONDS, self._tick)
        pausing = any(each.get("status", {}).get("phase") == "Pausing" for each in self.list("pipelines"))
        for pod in self.list("pods"):
            self._run(pod)
        if self._dirty or pausing:
            self._dirty = False
            self.numaflow.sync()
            for plural in ("statefulsets", "deployments"):
                for each in self.list(plural):
                    self._roll(plural, each)
        for each in self.list("pipelines"):
            self._flow(name_of(each))

    def _roll(self, plural, workload):
        wanted = workload["spec"].get("replicas", 1)
        ready = 0 if "slow" in str(workload["spec"]) else wanted
        status = {"replicas": wanted, "updatedReplicas": wanted, "readyReplicas": ready}
        status["observedGeneration"] = workload["metadata"]["generation"]
        self.patch(plural, f"{name_of(workload)}/status", {"status": status})

    def _flow(self, pipeline):
        """While a source runs, something is always on its way."""
        ready = [
            pod
            for pod in self.list("pods")
            if labels_of(pod).get(labels.PIPELINE_NAME) == pipeline and is_ready(pod)
        ]
        working = {labels_of(pod)[labels.VERTEX_NAME] for pod in ready if "stuck" not in str(pod["spec"])}
        backlog = self.numaflow.backlog
        backlog[pipeline] = (0 if working - {"in"} else backlog.get(pipeline, 0)) + ("in" in working)

    def _run(self, pod):
        if terminating(pod):
            self.server.delete("pods", NAMESPACE, name_of(pod), grace=0)
            return
        if is_ready(pod):
            return
        created, image = pod["metadata"]["creationTimestamp"], pod["spec"]["containers"][-1]["image"]
        age = wall_clock() - moment(created) - START_SECONDS
        if age < 0 or "slow" in image:
            return
        healthy = {
            "ready": True,
            "state": {"running": {"startedAt": created}},
            "imageID": f"{image}@sha256:{'ab' * 32}",
        }
        numa, crashes = dict(healthy), "crash" in image or "stable" in image or image in self.broken_images
        if crashes:
            state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}}
            last = {"lastState": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
            numa = state | last | {"restartCount": min(int(age // CRASH_SECONDS), 5)}
            self.server.logs[uid_of(pod)] = (
                HANDSHAKE_LOG if "stable" in image else "UDF_EXECUTION_ERROR(udsink)"
            )
        status = {
            "phase": "Running",
            "conditions": [
                {
                    "type": "Ready",
                    "status": str(not crashes),
                    "lastTransitionTime": created if crashes else stamp(),
                }
            ],
            "containerStatuses": [numa | {"name": "numa"}, healthy | {"name": "udsink"}],
        }
        self.patch("pods", name_of(pod), {"spec": {"nodeName": "node"}})
        self.patch("pods", f"{name_of(pod)}/status", {"status": status})
