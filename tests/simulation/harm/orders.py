"""What the user has ordered for a pod, and what its node's signs allow, as far as an operator could know."""

from functools import cached_property

from tests.simulation import manifests
from tests.simulation.harm import consent
from tests.simulation.manifests import (
    GROUP,
    REPLICA,
    groups_of,
    hosts_of,
    is_draining,
    is_head,
    is_suspending,
    live_heads,
    live_replicas,
    owner_of,
    predecessor_of,
    replica_of,
    replicas_of,
    was_edited,
)
from tests.simulation.model.nodes import node_of
from tests.simulation.model.storage import is_ready, labels_of, name_of, terminating, uid_of


class Orders:
    """For a pod and the other hosts of its replica, which stand together."""

    def __init__(self, world, known, pod):
        self._world, self._known, self._pod = world, known, pod
        self._owner, self._group = owner_of(pod), labels_of(pod)[GROUP]
        self.clusters = [each for each in known.clusters if uid_of(each) == self._owner]
        self._groups = [groups_of(each).get(self._group) for each in self.clusters]
        pods = (each for state in reversed(known.stale_states("pods")) for each in state)
        mates = (each for each in pods if owner_of(each) and replica_of(each) == replica_of(pod))
        self.hosts = list({uid_of(each): each for each in mates}.values())

    @property
    def ends_it_at_once(self):
        """As under upstream, which waits for no work."""
        if not self.clusters or any(terminating(each) or is_suspending(each) for each in self.clusters):
            return True
        strategies = set(map(manifests.strategy_of, self.clusters))
        if "Recreate" in strategies and was_edited(self._world.storage, self._owner):
            return True
        if is_head(self._pod):
            is_broken = not all(map(is_ready, self._known.versions("pods", name_of(self._pod))))
            has_rival = any(
                len(live_heads(each, self._owner)) > 1 for each in self._known.stale_states("pods")
            )
            return has_rival or (is_broken and "Rolling" in strategies)
        names = set(map(name_of, self.hosts))
        return any(
            group.get("suspend")
            or self._lacks_a_host(group)
            or names & set(group.get("scaleStrategy", {}).get("workersToDelete", ()))
            for group in filter(None, self._groups)
        )

    @property
    def retires_it(self):
        """The worker is to go once its work is done, or its time to drain is up."""
        if is_head(self._pod):
            return False
        rolls = any(manifests.strategy_of(each) == "Rolling" for each in self.clusters)
        return self.is_surplus or any(
            group is None
            or len(self.hosts) != hosts_of(group)
            or (rolls and manifests.is_outdated(self._world.storage, self._pod, group))
            for group in self._groups
        )

    @property
    def is_surplus(self):
        """A successor makes the group larger, and no other worker is surplus for that."""
        replicas = {replica_of(each[0]): each for state in reversed(self._states) for each in state}.values()
        wanted = min(map(replicas_of, filter(None, self._groups)), default=0)
        if len(replicas) > wanted and self._was_scaled_down(wanted):
            return True
        staying = [each for each in replicas if not self._is_past_recall(each)]
        keys = {replica_of(each[0]) for each in staying}
        if predecessor_of(self._pod) in keys:
            return len(staying) > wanted
        return sum(predecessor_of(each[0]) not in keys for each in staying) > wanted

    def has_to_move(self, replica):
        """Whether every view that the operator may have had says so."""
        if any(map(self._is_always_on(consent.will_surely_go), replica)):
            return True
        agreed = all(consent.consents(self._world.setup, each) for each in self.clusters)
        hinted = any(map(self._is_always_on(consent.may_go), replica))
        return agreed and hinted and not any(map(consent.is_protected, replica))

    def may_move(self, replica):
        """Whether any view says so."""
        is_hinted = self.is_agreed(replica) and self.is_on(consent.may_go, replica)
        return is_hinted or self.is_on(consent.will_surely_go, replica)

    def is_on(self, sign, replica):
        return any(sign(node) for pod in replica for node in self._known.versions("nodes", node_of(pod)))

    @property
    def was_called_off(self):
        """A drain cannot be taken back, so an old view of the node will not do."""
        names = set(map(node_of, self.hosts))
        nodes = (node for state in self._known.fresh_states("nodes") for node in state)
        return not any(name_of(node) in names and consent.may_go(node) for node in nodes)

    def is_agreed(self, replica):
        agreed = any(consent.consents(self._world.setup, each) for each in self.clusters)
        return agreed or self.is_on(consent.is_to_be_emptied, replica)

    @property
    def is_protected(self):
        versions = (self._known.versions("pods", name_of(pod)) for pod in self.hosts)
        return any(all(map(consent.is_protected, each)) for each in versions)

    @property
    def allowed_away(self):
        pairs = zip(self.clusters, self._groups, strict=True)
        return max(
            (consent.allowed_away(each, replicas_of(group)) for each, group in pairs if group), default=0
        )

    @property
    def others_away(self):
        """How many other replicas are draining."""
        return min(
            sum(any(map(self._is_taken, each)) for each in state if not self._is_this(each))
            for state in self._states
        )

    def successors_waiting(self, replicas):
        """How many of these wait to take over from a worker that has yet to be drained."""
        undrained = (each for each in replicas if not any(map(is_draining, each)))
        moving = {replica_of(each[0]) for each in undrained if self.has_to_move(each)}
        moving -= {replica_of(each[0]) for each in replicas if self.is_on(consent.will_surely_go, each)}
        usable = (each for each in replicas if not self.may_move(each) and not any(map(is_draining, each)))
        wanted = max(map(replicas_of, filter(None, self._groups)), default=0)
        return min(len({predecessor_of(each[0]) for each in usable} & moving), len(replicas) - wanted)

    @property
    def needs_a_successor(self):
        pairs = zip(self.clusters, self._groups, strict=True)
        return not any(consent.may_go_before_its_successor(each, group) for each, group in pairs if group)

    @property
    def has_a_ready_successor(self):
        """Whether the one that was made for it is ready, or the group is at full strength without it."""

        def works(replica):
            return not self._is_this(replica) and all(is_ready(p) and not self._is_taken(p) for p in replica)

        wanted = min(map(replicas_of, filter(None, self._groups)))
        named = (
            each
            for state in self._states
            for each in state
            if predecessor_of(each[0]) == replica_of(self._pod)
        )
        return any(map(works, named)) or any(sum(map(works, state)) >= wanted for state in self._states)

    @cached_property
    def _states(self):
        return [live_replicas(state, self._owner, self._group) for state in self._known.stale_states("pods")]

    @cached_property
    def _taken(self):
        return self._known.own_removals(drains=True)

    def _lacks_a_host(self, group):
        """Upstream leaves a replica that is too large, and a pod from when the group had single hosts."""
        sizes = [sum(len(each) for each in state if self._is_this(each)) for state in self._states]
        needed = max(hosts_of(group), len(self.hosts))
        return REPLICA in labels_of(self._pod) and any(0 < size < needed for size in sizes)

    def _is_past_recall(self, replica):
        return any(map(is_draining, replica)) or any(map(self._is_always_on(consent.will_surely_go), replica))

    def _is_taken(self, pod):
        return is_draining(pod) or uid_of(pod) in self._taken

    def _is_this(self, replica):
        return replica_of(replica[0]) == replica_of(self._pod)

    def _is_always_on(self, sign):
        def holds(pod):
            versions = self._known.versions("nodes", node_of(pod))
            return bool(versions) and all(map(sign, versions))

        return holds

    def _was_scaled_down(self, wanted):
        versions = (each.object for each in self._world.storage.log["rayclusters"])
        groups = (groups_of(each).get(self._group) for each in versions if uid_of(each) == self._owner)
        return any(replicas_of(group) > wanted for group in groups if group)
