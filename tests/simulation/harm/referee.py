"""Checks that the operator ends no work that would have survived under upstream.

It goes by what runs in the model's containers and by what happened to their machines, for any RayCluster,
whoever owns it. Each deletion and each drain needs an order, consent, a sure notice, or a real death.
"""

import json
from typing import NamedTuple

from tests.simulation.harm import consent, outages
from tests.simulation.harm.orders import Orders
from tests.simulation.harm.probes import Probes
from tests.simulation.knowledge import POLL_ROUND, Knowledge
from tests.simulation.manifests import DRAIN, is_draining, is_head, is_live, live_heads, owner_of
from tests.simulation.model.apiserver import merged
from tests.simulation.model.loop import EPOCH, now
from tests.simulation.model.ray import alive_members
from tests.simulation.model.ray_jobs import LOST, submission_in
from tests.simulation.model.storage import annotations_of, name_of, uid_of
from tests.simulation.referee import Referee

ROUNDING = 0.001


class Drain(NamedTuple):
    began_at: float
    deadline: float


class HarmReferee(Referee):
    def __init__(self, world):
        super().__init__(world)
        self._containers = world.kubelets.containers
        self._probes = Probes(world)
        self._drains, self._wrongly_reported = {}, {}
        world.kubelets.on_give_up.append(self._given_up)

    def watch(self, process, network):
        process.connection.on_send.append(lambda exchange: self._judge_write(process, exchange))
        network.on_dial.append(lambda container, call: self._probes.note(process, container, call))
        network.on_dial.append(lambda _, call: self._judge_report_of_death(process, call))
        super().watch(process, network)

    def _judge_write(self, process, exchange):
        if exchange.route.plural != "pods" or exchange.request.method not in ("DELETE", "PATCH"):
            return
        pod = self._storage.get("pods", exchange.route.namespace, exchange.route.name)
        body, deletes = json.loads(exchange.request.body), exchange.request.method == "DELETE"
        meant = (body.get("preconditions") or body.get("metadata", {})).get("uid")
        if not (pod and is_live(pod) and owner_of(pod) and meant in (None, uid_of(pod))):
            return
        # A head that loses its label has left its Service, and is as good as deleted.
        deletes = deletes or (is_head(pod) and not is_head(merged(pod, body)))
        if not deletes and (is_draining(pod) or not annotations_of(body).get(DRAIN)):
            return
        known = Knowledge(self._world, process, exchange.busy_since)
        orders = Orders(self._world, known, pod)
        if objection := self._against_taking(known, orders, pod, deletes):
            promise, detail = objection
            self._object(promise, f"{name_of(pod)} was {'deleted' if deletes else 'drained'} {detail}")
        elif not deletes:
            seconds = min(map(consent.drain_seconds, orders.clusters), default=0)
            self._drains.setdefault(uid_of(pod), Drain(known.planned_at, known.planned_at + seconds))

    def _against_taking(self, known, orders, pod, deletes):
        containers = [self._containers[uid] for uid in map(uid_of, orders.hosts) if uid in self._containers]
        alive = [each for each in containers if each.in_ray]
        since = min(map(known.dates_from, ("pods", "nodes"))) - outages.MEMORY
        is_gone = not alive or any(self._is_gone(known, each, since) for each in containers)
        if is_gone or orders.ends_it_at_once:
            return None
        workers = [] if is_head(pod) else orders.hosts
        haste = self._against_haste(known, orders, alive) if deletes else None
        is_due = orders.retires_it or any(map(is_draining, workers))
        if is_due or orders.is_on(consent.will_surely_go, workers):
            return haste
        if orders.is_on(consent.may_go, workers):
            return _against_moving(orders) or haste
        if any(outages.had_trouble(self._world, each.machine, since) for each in containers):
            return "doubt is not death", "for a silence that its Ray would have outlived"
        if any(map(self._has_work, alive)):
            return "no work ended unasked", "while it was busy, and nobody had asked for that"
        return None

    def _is_gone(self, known, container, since):
        """Its work is lost whatever the operator does, and with it that of its replica."""
        if outages.is_beyond_saving(container, since) or container.given_up_at >= since:
            return True
        joined = {uid_of(head.pod) for head in container.heads_joined}
        heads = (live_heads(state, owner_of(container.pod)) for state in known.stale_states("pods"))
        if any(joined - set(map(uid_of, each)) for each in heads):
            return True
        watch = self._probes.watch(known.process, container.machine)
        return container.head is not None and outages.looks_dead(self._world, container, since, watch)

    def _has_work(self, container):
        if not is_head(container.pod):
            return container.busy
        runs = container.session.jobs.values()
        members = alive_members(self._containers, container)
        return any(run.goes_on for run in runs) or any(each.busy for each in members)

    def _against_haste(self, known, orders, alive):
        """Work that began a moment ago cannot be known, nor that of a worker which has just restarted."""
        found = (self._drains.get(uid_of(pod)) or _inherited(pod) for pod in orders.hosts)
        drains = list(filter(None, found))
        began_at = min((each.began_at for each in drains), default=known.planned_at - POLL_ROUND)
        timeout = min(map(consent.drain_seconds, orders.clusters))
        deadline = min((each.deadline for each in drains), default=now() + timeout)
        settled_at = known.dates_from("pods") - outages.MEMORY
        working = [each for each in alive if each.busy and each.joined_at < max(began_at, settled_at)]
        is_known = any(each.busy_since < known.planned_at - POLL_ROUND for each in working)
        if is_known and timeout and now() < deadline - ROUNDING:
            return "a drain runs its course", f"while busy, {deadline - now():.0f} s before its time was up"
        return None

    # Ray is told that a worker is dead. That does harm only if Ray then gives it up.

    def _judge_report_of_death(self, process, call):
        job_id, words = submission_in(call)
        if not job_id.startswith(LOST):
            return
        clusters = Knowledge(self._world, process, now() - outages.MEMORY).clusters
        for container in self._containers.values():
            if name_of(container.pod) in words:
                own = (each for each in clusters if uid_of(each) == owner_of(container.pod))
                watch = self._probes.watch(process, container.machine)
                is_fast = any(consent.is_fast(self._world.setup, each) for each in own)
                why = outages.against_giving_up(self._world, container, watch)
                self._wrongly_reported[container] = why if is_fast else "`fast` was not chosen"

    def _given_up(self, container):
        if why := self._wrongly_reported.get(container):
            name = name_of(container.pod)
            self._object("doubt is not death", f"Ray was told that {name} is dead, though {why}")


def _inherited(pod):
    """A drain that began before this world did, as after an upgrade. Only its record knows when."""
    record = json.loads(annotations_of(pod).get(DRAIN, "null"))
    return record and Drain(record["since"] - EPOCH, record["deadline"] - EPOCH)


def _against_moving(orders):
    if orders.was_called_off:
        return "a hint is not an order", "for a sign that had been taken back"
    if not orders.is_agreed(orders.hosts):
        return "a hint is not an order", "for a sign that may be taken back, without consent"
    if orders.is_protected:
        return "a protected pod stays", "though it asks not to be disrupted"
    if orders.others_away >= orders.allowed_away:
        return "evacuation is paced", f"with {orders.others_away} away, and {orders.allowed_away} allowed"
    if orders.needs_a_successor and not orders.has_a_ready_successor:
        return "the successor comes first", "before a successor was ready"
    return None
