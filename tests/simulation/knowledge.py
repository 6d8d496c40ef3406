"""What an operator could have known when it planned a request.

It cannot know the present. What it reads from its caches may be as old as its watches were behind (`stale`),
and what it checks first is as old as its pass (`fresh`).
"""

from functools import cached_property

from tests.simulation.manifests import groups_of, is_autoscaled, is_draining, is_paused, is_valid
from tests.simulation.model.storage import name_of, uid_of

POLL_ROUND = 5
"""Ray's word is asked for every few seconds, so it may be this much older than a pass."""


class Knowledge:
    def __init__(self, world, process, planned_at):
        self.process, self.planned_at = process, planned_at
        self._storage, self._connection = world.storage, process.connection
        self._stale = {}

    def fresh_states(self, plural):
        return list(self._storage.states_since(plural, self.planned_at))

    def stale_states(self, plural):
        """Newest first."""
        if plural not in self._stale:
            self._stale[plural] = list(self._storage.states_since(plural, self.dates_from(plural)))
        return self._stale[plural]

    def dates_from(self, plural):
        return self._connection.view_dates_from(self.planned_at, plural)

    def versions(self, plural, name):
        return [each for state in self.stale_states(plural) for each in state if name_of(each) == name]

    @cached_property
    def clusters(self):
        """Every version that it may have gone by. A valid spec stands in for an invalid one that follows."""
        seen = (each for state in self.stale_states("rayclusters") for each in state)
        return [each for version in seen for each in as_last_valid(self._storage, version)]

    @cached_property
    def own_changes(self):
        """The changes to pods that this process has been told of, or can read back."""
        own = {id(each) for each in self._connection.exchanges if each.landed_in_time}
        return [change for change in self._storage.log["pods"] if id(change.author) in own]

    def own_removals(self, *, drains=False):
        return {
            uid_of(change.old)
            for change in self.own_changes
            if change.author.request.method == "DELETE"
            or (drains and change.old and is_draining(change.object))
        }


def as_last_valid(storage, cluster):
    """The cluster. If its spec is invalid, the cluster with each spec that may pass for the last valid."""
    if is_valid(cluster):
        return [cluster]
    candidates, version = [], int(cluster["metadata"]["resourceVersion"])
    for change in reversed(storage.log["rayclusters"]):
        earlier = change.object
        if change.version < version and uid_of(earlier) == uid_of(cluster) and is_valid(earlier):
            candidates.append(cluster | {"spec": _with_orders(earlier, cluster)})
            if was_acted_on(earlier):
                break
    return candidates


def _with_orders(valid, invalid):
    """A suspension, named workers and the autoscaler's sizes are obeyed even from an invalid spec."""
    present, fields = groups_of(invalid), ["scaleStrategy", *["replicas"] * is_autoscaled(valid)]
    groups = [
        group | {field: value for field, value in present.get(name, {}).items() if field in fields}
        for name, group in groups_of(valid).items()
    ]
    suspended = valid["spec"].get("suspend") or invalid["spec"].get("suspend")
    return valid["spec"] | {"workerGroupSpecs": groups, "suspend": suspended}


def was_acted_on(cluster):
    is_current = cluster.get("status", {}).get("observedGeneration") == cluster["metadata"]["generation"]
    return is_current and not is_paused(cluster)
