"""What a scenario is, and how one is played."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.release import snapshots
from tests.release.worlds import repeatable
from tests.simulation.model import loop
from tests.simulation.model.storage import name_of, terminating, uid_of


@dataclass(frozen=True)
class Scenario:
    """`begin` runs up to the moment of the upgrade, and `finish` from there on. Both take the world."""

    make_world: Callable
    setup: object
    begin: Callable
    finish: Callable | None = None
    """Asserts the proper end. Without one, the scenario has no upgrade test."""


@dataclass(frozen=True)
class Played:
    world: object
    snapshot: dict
    ended_at: float

    @property
    def outcome(self):
        """What became of the pods since the snapshot, and everything that Ray was ever given to run."""
        storage = self.world.storage
        before = {uid_of(pod): name_of(pod) for pod in self.snapshot["objects"].get("pods", ())}
        staying = {uid_of(pod) for pod in storage.all("pods") if not terminating(pod)}
        born = (each.new for each in storage.log["pods"] if not each.old and each.at > self.snapshot["time"])
        runs = self.world.job_api.runs if hasattr(self.world, "job_api") else ()
        return {
            "pods kept": sorted(name for uid, name in before.items() if uid in staying),
            "pods made": sorted(map(name_of, born)),
            "submissions": len(runs),
        }


def play(scenario, snapshot=None):
    """From the start, or from a snapshot."""

    async def main():
        loop.stall(snapshot["time"] if snapshot else 0)
        async with repeatable(scenario.setup, scenario.make_world) as world:
            if snapshot:
                snapshots.load(world, snapshot)
            else:
                await scenario.begin(world)
            saved = snapshot or snapshots.save(world)
            world.stage = "during"
            if scenario.finish:
                await scenario.finish(world)
            return Played(world, saved, loop.now())

    return loop.run(main())
