"""Had the operator cause for a write? Judged from the model's record, with none of the planner's code.

An operator cannot know the present. What it reads from its caches may be as old as its watches were
behind (`stale`), and what it checks first is as old as its pass (`fresh`). A write is in order if any
state of the world in that span calls for it.
"""

import json
import shlex
from datetime import datetime

from tests.simulation import manifests
from tests.simulation.manifests import (
    GROUP,
    groups_of,
    hosts_of,
    image_of,
    is_draining,
    is_head,
    is_live,
    live_heads,
    live_replicas,
    live_workers,
    owner_of,
    replica_of,
    replicas_of,
)
from tests.simulation.model.loop import wall_clock
from tests.simulation.model.nodes import is_cordoned, is_out_of_service, is_silent, mostly_silent, node_of
from tests.simulation.model.ray import is_on_the_roll
from tests.simulation.model.ray_jobs import LOST
from tests.simulation.model.storage import (
    condition,
    is_ready,
    labels_of,
    name_of,
    terminating,
    uid_of,
)
from trimtab.ray.settings import Settings

GRACE = Settings().node_loss_grace
POLL_ROUND = 5
"""Ray's word is asked for every few seconds, so it may be this much older than a pass."""


def objection(world, process, exchange):
    """The broken promise and how it was broken, or None."""
    case = _Case(world, process, exchange)
    if not case.specs:
        return "leaves alone", f"{exchange}, though the cluster is paused, invalid or gone"
    if exchange.route.plural != "pods":
        return None
    body = json.loads(exchange.request.body)
    if exchange.request.method == "POST":
        return None if is_head(body) else case.against_making(body)
    pod = world.storage.get("pods", exchange.route.namespace, exchange.route.name)
    meant = (body.get("preconditions") or body.get("metadata", {})).get("uid")
    if exchange.request.method == "DELETE" and case.has_seen_deleted(meant):
        return "sees its own writes", f"{exchange} repeats a deletion that was confirmed"
    if _only_stamps(body.get("metadata", {})):
        return None
    # Any other patch drains a live pod or takes it out of its Service, which is as grave as deleting it.
    if pod and is_live(pod) and owner_of(pod) and meant in (None, uid_of(pod)):
        return case.against_removing(pod)
    return None


def objection_to_call(world, process, call):
    """Ray cannot take a drain back, so each must be on record first."""
    job = json.loads(call.body)
    if job["submission_id"].startswith(LOST):
        return None
    named = set(shlex.split(job["entrypoint"]))
    versions = [change.object for change in world.storage.log["pods"] if name_of(change.object) in named]
    if unmarked := set(map(name_of, versions)) - {name_of(pod) for pod in versions if is_draining(pod)}:
        return "intent comes first", f"{process.options.identity} had Ray drain {unmarked}"
    return None


class _Case:
    def __init__(self, world, process, exchange):
        self._world, self._storage, self._process = world, world.storage, process
        self._planned_at = exchange.busy_since
        clusters = (each for state in self._stale_states("rayclusters") for each in state)
        self.specs = [each for each in clusters if terminating(each) or _is_active(each)]

    def has_seen_deleted(self, uid):
        deletions = (each for each in self._own_changes() if each.author.request.method == "DELETE")
        return any(uid_of(each.old) == uid and not each.author.reply_lost for each in deletions)

    def against_making(self, worker):
        replica = labels_of(worker).get(manifests.REPLICA)
        if replica and any(replica_of(each.object) == replica for each in self._storage.log["pods"]):
            return None  # It completes a replica, perhaps a rival's. The first host was judged.
        owner, group = owner_of(worker), labels_of(worker)[GROUP]
        old = {uid_of(pod) for pod in self._stale_states("pods")[-1]}
        made = {uid_of(change.new) for change in self._own_changes() if change.old is None}
        known = [
            pod for pod in live_workers(self._storage.all("pods"), owner, group) if uid_of(pod) in old | made
        ]
        wanted = (
            each
            for cluster, each in self._groups(owner, group)
            if each and not cluster["spec"].get("suspend")
        )
        if len(known) < max((replicas_of(each) * hosts_of(each) for each in wanted), default=0):
            return None
        return "no pod made without cause", f"group {group} already has {[name_of(pod) for pod in known]}"

    def against_removing(self, pod):
        """A replica's hosts stand together, so cause to remove one is cause to remove all."""
        if self._goes_with_the_rest(pod):
            return None
        mates = (each for state in reversed(self._stale_states("pods")) for each in state)
        hosts = {
            uid_of(each): each for each in mates if owner_of(each) and replica_of(each) == replica_of(pod)
        }
        objections = [self._against_removing_alone(each) for each in (hosts | {uid_of(pod): pod}).values()]
        return objections[0] if all(objections) else None

    def _goes_with_the_rest(self, pod):
        clusters = [each for each in self.specs if uid_of(each) == owner_of(pod)]
        recreates = any(manifests.strategy_of(each) == "Recreate" for each in clusters)
        return any(map(_is_suspending, clusters)) or (recreates and self._was_edited(owner_of(pod)))

    def _was_edited(self, owner):
        versions = (each.object for each in self._storage.log["rayclusters"] if uid_of(each.object) == owner)
        heads = (each.object for each in self._storage.log["pods"] if is_head(each.object))
        # A rival's head may have another image than the spec's, which looks like an edit.
        return len(set(map(_shape, versions))) > 1 or len(set(map(image_of, heads))) > 1

    def _against_removing_alone(self, pod):
        if labels_of(pod)[GROUP] == "headgroup":
            if self._is_surplus_head(pod) or self._is_broken_old_head(pod):
                return None
        elif self._is_spare_worker(pod) or self._is_making_way(pod):
            return None
        states = self._fresh_states("nodes")
        nodes = [next((node for node in state if name_of(node) == node_of(pod)), None) for state in states]
        if node_of(pod) and any(node is None or is_out_of_service(node) for node in nodes):
            return None
        if not node_of(pod) or not any(map(is_silent, nodes)):
            return "no pod deleted without cause", f"nothing is wrong with {name_of(pod)}"
        if all(_silent_for(node) < GRACE for node in nodes if is_silent(node)):
            return "doubt is not death", f"{name_of(pod)} was removed before its node's grace was over"
        if all(map(mostly_silent, self._stale_states("nodes"))):
            return "doubt is not death", f"{name_of(pod)} was removed while most nodes were silent"
        if self._ray_vouches_for(pod):
            return "doubt is not death", f"{name_of(pod)} was removed while Ray reported it alive"
        return None

    def _is_surplus_head(self, head):
        birth = next(each for each in self._storage.log["pods"] if uid_of(each.object) == uid_of(head))
        if not is_head(head) or (birth.author and overtaken_by_a_replacement(self._storage, birth)):
            return True  # Its removal was judged when it was retired, or it was obsolete on arrival.
        states = self._fresh_states("pods")
        has_rival = any(len(live_heads(state, owner_of(head))) > 1 for state in states)
        clusters = [each for state in self._fresh_states("rayclusters") for each in state]
        in_use = all(_recorded_head(each) == name_of(head) for each in clusters) and all(
            any(uid_of(pod) == uid_of(head) and is_ready(pod) for pod in state)
            for state in self._stale_states("pods")
        )
        return has_rival and not in_use

    def _is_broken_old_head(self, head):
        rolls = any(manifests.strategy_of(each) == "Rolling" for each in self.specs)
        return rolls and self._was_edited(owner_of(head)) and self._seemed_unready(head)

    def _seemed_unready(self, pod):
        seen = (each for state in self._stale_states("pods") for each in state)
        return any(uid_of(each) == uid_of(pod) and not is_ready(each) for each in seen)

    def _is_making_way(self, worker):
        """For a node that is going, or in a rolling update. An order was judged when it was given."""
        nodes = (node for state in self._stale_states("nodes") for node in state)
        if is_draining(worker) or any(
            name_of(node) == node_of(worker) and is_cordoned(node) for node in nodes
        ):
            return True
        owner, name = owner_of(worker), labels_of(worker)[GROUP]
        return any(
            # At the default pace, a group of this size has one replica away at a time.
            self._seemed_unready(worker) or self._most_available(owner, name) >= replicas_of(group)
            for cluster, group in self._groups(owner, name)
            if group and manifests.strategy_of(cluster) == "Rolling"
            if image_of(worker) != image_of(group["template"])
        )

    def _most_available(self, owner, group):
        taken = self._own_removals(drains=True)

        def works(pod):
            return is_ready(pod) and not is_draining(pod) and uid_of(pod) not in taken

        states = self._stale_states("pods")
        return max(
            sum(all(map(works, each)) for each in live_replicas(state, owner, group)) for state in states
        )

    def _own_removals(self, *, drains=False):
        return {
            uid_of(change.old)
            for change in self._own_changes()
            if change.author.request.method == "DELETE"
            or (drains and change.old and is_draining(change.object))
        }

    def _is_spare_worker(self, worker):
        owner, name = owner_of(worker), labels_of(worker)[GROUP]
        states = self._stale_states("pods")
        deleted = self._own_removals()
        members = {
            replica_of(pod)
            for state in states
            for pod in state
            if owner_of(pod) == owner and labels_of(pod).get(GROUP) == name
            if not terminating(pod) and uid_of(pod) not in deleted
        }
        sizes = {
            len(replica)
            for state in states
            for replica in live_replicas(state, owner, name)
            if replica_of(replica[0]) == replica_of(worker)
        }
        for cluster, group in self._groups(owner, name):
            if group is None or sizes - {hosts_of(group)}:
                return True
            if len(members) > replicas_of(group) and not manifests.is_autoscaled(cluster):
                return True
            if name_of(worker) in group.get("scaleStrategy", {}).get("workersToDelete", ()):
                return True
        container = self._world.kubelets.containers.get(uid_of(worker))
        joined = {uid_of(head.pod) for head in container.heads_joined} if container else set()
        return any(joined - set(map(uid_of, live_heads(state, owner))) for state in states)

    def _ray_vouches_for(self, pod):
        container = self._world.kubelets.containers.get(uid_of(pod))
        if container is None or not pod["status"].get("podIP") or not is_on_the_roll(container):
            return False
        heads = live_heads(self._storage.all("pods"), owner_of(pod))
        voices = [container] + [container.head] * (list(map(uid_of, heads)) == [uid_of(container.head.pod)])
        return any(
            voice.listens
            and max(container.joined_at, voice.machine.reachability_changed_at)
            < self._planned_at - POLL_ROUND
            for voice in voices
        )

    def _fresh_states(self, plural):
        return list(self._storage.states_since(plural, self._planned_at))

    def _stale_states(self, plural):
        since = self._process.connection.view_dates_from(self._planned_at, plural)
        return list(self._storage.states_since(plural, since))

    def _groups(self, owner, name):
        return [(each, groups_of(each).get(name)) for each in self.specs if uid_of(each) == owner]

    def _own_changes(self):
        """Those that this process has been told of, or can read back."""
        own = {id(each) for each in self._process.connection.exchanges if each.landed_in_time}
        return [change for change in self._storage.log["pods"] if id(change.author) in own]


def overtaken_by_a_replacement(storage, birth):
    """Whether a head was given up while the request for this one was on its way."""
    since, owner = birth.author.busy_since, owner_of(birth.new)
    return any(
        since < change.at
        and change.version < birth.version
        and change.old
        and live_heads([change.old], owner)
        and not (change.new and live_heads([change.new], owner))
        for change in storage.log["pods"]
    )


def heads_on_record(storage, owner, before):
    versions = (change.new for change in storage.log["rayclusters"] if change.new and change.at < before)
    return {_recorded_head(cluster) for cluster in versions if uid_of(cluster) == owner}


def quota_last_eased(storage):
    """The last time that a refused create had reason to be tried again at once."""
    eased = (each for each in storage.log["resourcequotas"] if each.author is None)
    return max(each.at for each in (*eased, *storage.log["rayclusters"]) if each.author is None)


def _only_stamps(changes):
    """An annotation disturbs nothing, unless it starts a drain."""
    stamps = changes.get("annotations")
    return bool(stamps) and not stamps.get(manifests.DRAIN) and "labels" not in changes


def _silent_for(node):
    return wall_clock() - datetime.fromisoformat(condition(node, "Ready")["lastTransitionTime"]).timestamp()


def _recorded_head(cluster):
    return cluster.get("status", {}).get("head", {}).get("podName")


def _is_suspending(cluster):
    """Once begun, a suspension runs to its end."""
    begun = condition(cluster, "RayClusterSuspending").get("status") == "True"
    return begun or cluster["spec"].get("suspend")


def _shape(cluster):
    groups = ((name, image_of(each["template"]), hosts_of(each)) for name, each in groups_of(cluster).items())
    return manifests.is_autoscaled(cluster), *groups


def _is_active(cluster):
    return manifests.is_valid(cluster) and not manifests.is_paused(cluster)
