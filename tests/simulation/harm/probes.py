"""What each operator process has learnt about a machine by probing the agents of its pods."""

import math
from dataclasses import dataclass

from tests.simulation.model.loop import now
from trimtab.ray.dashboard.nodes import RAYLET_HEALTH_PATH

BREAK = 8
"""Probes that are further apart than this belong to different watches."""


@dataclass(slots=True)
class Watch:
    began_at: float = math.inf
    probed_at: float = -math.inf
    answered_at: float = -math.inf
    never_answered_since: float | None = None
    """The process's very first probe, for as long as none has been answered. This outlasts a break."""


class Probes:
    def __init__(self, world):
        self._partitions, self._watches = world.partitions, {}

    def note(self, process, container, call):
        if call.path != RAYLET_HEALTH_PATH:
            return
        self._watches.setdefault((process, container.machine.name), Watch(never_answered_since=now()))
        watch = self._watches[process, container.machine.name] = self.watch(process, container.machine)
        watch.began_at, watch.probed_at = min(watch.began_at, now()), now()
        if container.listens and not self._partitions.hid(container.machine, now()):
            watch.answered_at, watch.never_answered_since = now(), None

    def watch(self, process, machine):
        """The one that goes on now, which may be empty."""
        watch = self._watches.get((process, machine.name), Watch())
        return (
            watch
            if now() - watch.probed_at <= BREAK
            else Watch(never_answered_since=watch.never_answered_since)
        )
