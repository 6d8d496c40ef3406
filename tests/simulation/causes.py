"""Had the operator cause for a write? Judged from the model's record, with none of the planner's code.

An operator cannot know the present. What it reads from its caches may be as old as its watches were
behind (`stale`), and what it checks first is as old as its pass (`fresh`). A write is in order if any
state of the world in that span calls for it.
"""

import json
from datetime import datetime

from tests.simulation import manifests
from tests.simulation.manifests import GROUP, groups_of, is_head, is_live, live_heads, live_workers, owner_of
from tests.simulation.model.loop import wall_clock
from tests.simulation.model.nodes import is_out_of_service, is_silent, mostly_silent, node_of
from tests.simulation.model.ray import is_on_the_roll
from tests.simulation.model.storage import condition, is_ready, labels_of, name_of, terminating, uid_of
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
        owner, group = owner_of(worker), labels_of(worker)[GROUP]
        old = {uid_of(pod) for pod in self._stale_states("pods")[-1]}
        made = {uid_of(change.new) for change in self._own_changes() if change.old is None}
        known = [
            pod for pod in live_workers(self._storage.all("pods"), owner, group) if uid_of(pod) in old | made
        ]
        if len(known) < max((each["replicas"] for each in self._groups(owner, group) if each), default=0):
            return None
        return "no pod made without cause", f"group {group} already has {[name_of(pod) for pod in known]}"

    def against_removing(self, pod):
        unwanted = (
            self._is_surplus_head(pod) if labels_of(pod)[GROUP] == "headgroup" else self._is_spare_worker(pod)
        )
        if unwanted:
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

    def _is_spare_worker(self, worker):
        owner, name = owner_of(worker), labels_of(worker)[GROUP]
        states = self._stale_states("pods")
        members = {
            uid_of(pod)
            for state in states
            for pod in state
            if owner_of(pod) == owner and labels_of(pod).get(GROUP) == name and not terminating(pod)
        }
        members -= {uid_of(change.old) for change in self._own_changes() if change.old}
        for group in self._groups(owner, name):
            if group is None or len(members) > group["replicas"]:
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
        return [groups_of(each).get(name) for each in self.specs if uid_of(each) == owner]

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
    return bool(stamps) and "trimtab/drain" not in stamps and "labels" not in changes


def _silent_for(node):
    return wall_clock() - datetime.fromisoformat(condition(node, "Ready")["lastTransitionTime"]).timestamp()


def _recorded_head(cluster):
    return cluster.get("status", {}).get("head", {}).get("podName")


def _is_active(cluster):
    return manifests.is_valid(cluster) and not manifests.is_paused(cluster)
