"""Which silences may cost a pod, judged by what really happened to its machine."""

from tests.simulation.harm import consent
from tests.simulation.manifests import is_head, is_live, owner_of
from tests.simulation.model.kubelets import RAY_PATIENCE
from tests.simulation.model.loop import now
from tests.simulation.model.node_leases import RENEW_EVERY
from tests.simulation.model.nodes import SILENT_AFTER, is_most
from tests.simulation.model.storage import name_of

FAST_PATIENCE = 5
"""The longest outage of a worker that `fast` promises to ride out."""
MEMORY = 30
"""For this long, an operator may go by a probe that it has had no newer answer to."""
STALL_MEMORY = 12
"""The same for a list of Leases."""
LONG_MASS_SILENCE = 35
"""After one that long, a node that is still silent is no more suspect than the others were."""
BLINK = 4
"""A machine that is back for less than this may be missed by every probe."""


def outage_length(machine, since):
    """The length so far of the longest outage that went on at or after `since`."""
    longest, first, last = 0, None, -BLINK
    for began, ended in machine.outages:
        first, last = began if first is None or began - last >= BLINK else first, min(ended, now())
        longest = max(longest, last - first if last >= since else 0)
    return longest


def had_trouble(world, machine, since):
    return not machine.kubelet or was_out_of_reach(world, machine, since)


def is_beyond_saving(container, since):
    """Stock Ray would not have ridden this out either."""
    return not container.machine.powered or outage_length(container.machine, since) >= RAY_PATIENCE


def looks_dead(world, container, since, watch):
    """Two faults at once, which nobody outside can tell from a machine that is off.

    The kubelet has long been silent, the operator cannot reach the pod, and no head can speak for it.
    """
    machine, head = container.machine, container.head
    if world.nodes.leases.longest_gap(machine.name, since) < SILENT_AFTER:
        return False
    if not was_out_of_reach(world, machine, since) or _is_plainly_new(world, machine, watch):
        return False
    if not is_head(container.pod) and not was_out_of_reach(world, head.machine, since):
        return False
    return not (_never_had_a_route(world, machine, watch) or _is_plainly_ours(world, container, since))


def against_giving_up(world, container, watch):
    """Why Ray must not be told under `fast` that this worker is dead, or None."""
    machine, since = container.machine, now() - MEMORY
    length = outage_length(machine, since)
    if consent.tolerates_silence(container.pod):
        return "its template tolerates a silent node"
    if length <= FAST_PATIENCE and not (world.partitions.hid(machine, since) and has_stalled(world, machine)):
        return f"its outage had lasted {length:.0f} s"
    # A node that falls silent later shows it only by missing its next renewal.
    began = now() - length
    if _were_most_silent(world, max(began + 1, now() - 2 * RENEW_EVERY), now()):
        return "most nodes were silent"
    until = began + LONG_MASS_SILENCE
    if watch.began_at < began and until < now() and _were_most_silent(world, began + 1, until):
        return "it was only the last to return from a mass silence"
    return None


def has_stalled(world, machine):
    """Whether its Lease has lately been overdue while that of another node was not."""
    leases = world.nodes.leases

    def is_overdue(name, moment):
        return moment - leases.renewed_at(name, moment) > RENEW_EVERY + 0.01

    return any(
        is_overdue(machine.name, moment)
        and not all(is_overdue(name, moment) for name in world.nodes.machines)
        for moment in (now() - back / 2 for back in range(2 * STALL_MEMORY))
    )


def _were_most_silent(world, since, until):
    names = list(map(name_of, world.storage.all("nodes")))
    return is_most(sum(world.nodes.leases.was_stopped(name, since, until) for name in names), len(names))


def _never_had_a_route(world, machine, watch):
    """Its probes went unanswered from the first, and the kubelet then reported for a good while yet."""
    first = watch.never_answered_since
    if first is None or not world.partitions.hid_all_throughout(first):
        return False
    return world.nodes.leases.renewed_at(machine.name, now()) > first + MEMORY


def _is_plainly_new(world, machine, watch):
    """The pod answered a moment ago, when its node had long been marked silent."""
    is_recent = watch.answered_at > now() - RAY_PATIENCE + BLINK
    marked_by = watch.answered_at - SILENT_AFTER - BLINK
    return is_recent and world.nodes.leases.was_stopped(machine.name, marked_by, watch.answered_at)


def was_out_of_reach(world, machine, since):
    return outage_length(machine, since) or world.partitions.hid(machine, since)


def _is_plainly_ours(world, container, since):
    """A pod of the same cluster on a healthy node was just as silent."""
    peers = (
        each for each in world.kubelets.containers.values() if owner_of(each.pod) == owner_of(container.pod)
    )
    return world.partitions.hid_all_throughout(since) and any(
        is_live(each.pod)
        and each.listens
        and each.joined_at < since
        and world.nodes.leases.longest_gap(each.machine.name, since) < SILENT_AFTER
        for each in peers
    )
