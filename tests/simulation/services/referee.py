"""Checks a RayService's safety promises, against the truth that the model keeps."""

from collections import defaultdict
from itertools import permutations

from tests.simulation.harm.referee import HarmReferee
from tests.simulation.manifests import CLUSTER, NAMESPACE, is_live
from tests.simulation.model.loop import now
from tests.simulation.model.storage import key_of, labels_of, name_of, terminating
from tests.simulation.services.manifests import (
    ACTIVE,
    DRAIN_TIMEOUT,
    PENDING,
    ROLES,
    declared_by,
    holder_of,
    image_in,
    is_ending,
    role_of,
    shares_of,
    versions_in,
    wanted_image,
)
from tests.simulation.services.routing import ROUTE, STABLE_SERVICE, endpoints_among, traffic, traffic_through

POLL_ROUND = 10
"""How much older than a pass Ray's word may be."""


class ServiceReferee(HarmReferee):
    def __init__(self, world):
        super().__init__(world)
        self._traffic_left_at, self._configs_had, self._token = {}, defaultdict(list), None
        self._rescuer = None
        """The active cluster, from taking all the traffic back at once until Ray has the capacity for it."""
        self._excused_capacity = {}
        """What a cluster on trial may keep beyond the surge, after a step beside one without endpoints."""
        self._storage.listen("rayservices", self._service_changed)
        self._storage.listen("rayclusters", self._cluster_changed)
        for plural in ("services", "httproutes"):
            self._storage.listen(plural, self._entrance_changed)

    # Roles.

    def _service_changed(self, change):
        old, new = change.old, change.new
        if not (change.author and old and new):
            return
        if old["spec"] != new["spec"]:
            self._object("never writes the spec", f"{change.author} did")
        active, pending = (holder_of(old, role) for role in ROLES)
        gaining = [name for name, share in shares_of(new).items() if share > shares_of(old).get(name, 0)]
        if active in gaining and pending and self._seemed_dark(pending, change):
            self._rescuer = active
        elif gaining:
            self._rescuer = None
            for name in gaining:
                self._serves(name, change, declared_by(new) if name == pending else None)
        if self._world.setup.surge and _is_upgrading(old) and _is_upgrading(new):
            self._traffic_step_is_small(change)
            self._capacity_step_is_small(change)

    def _serves(self, name, change, versions):
        """As far as an operator could know. `versions` may be None, for whichever it has."""
        everywhere, members = self._world.serve.instances.items(), self._world.containers_of(name)
        instances = [each for session, each in everywhere if session.head in members]
        asked_at = change.author.busy_since - POLL_ROUND
        if not any(each.all_ran_at >= asked_at and versions in (None, each.versions) for each in instances):
            states = [{name: app.status for name, app in each.applications.items()} for each in instances]
            self._object("traffic turns only to what serves", f"{name} has {states}, and not {versions}")
        elif not any(endpoints_among(pods, name) for pods in self._views("pods", change)):
            self._object("traffic turns only to what serves", f"{name} has no endpoints")

    def _traffic_step_is_small(self, change):
        """One step may be of any size if the cluster that it takes from has no endpoints."""
        for name, share in shares_of(change.old).items():
            moved = share - shares_of(change.new).get(name, 0)
            if moved > self._world.setup.step and not self._seemed_dark(name, change):
                self._object("steps are small", f"{moved}% moved, and {shares_of(change.new)} is the result")

    def _capacity_step_is_small(self, change):
        """One step may pass the surge if the cluster that does not grow has no endpoints."""
        old, new, pending = change.old, change.new, holder_of(change.new, PENDING)
        total, excused = sum(_capacity(new, role) for role in ROLES), self._excused_capacity.get(pending, 0)
        self._excused_capacity[pending] = min(excused, _capacity(new, PENDING))
        for role, other in permutations(ROLES):
            if _capacity(new, role) > _capacity(old, role) and total > 100 + self._world.setup.surge:
                if not self._seemed_dark(holder_of(old, other), change):
                    self._object("steps are small", f"status gives the clusters {total}% capacity")
                self._excused_capacity[pending] = _capacity(new, PENDING)

    def _seemed_dark(self, name, change):
        return not all(endpoints_among(pods, name) for pods in self._views("pods", change))

    def _views(self, plural, change):
        """Every state that the cache behind this write may have shown."""
        began = change.author.busy_since - 0.1
        oldest = min(each.connection.view_dates_from(began, plural) for each in self._world.everyone)
        return self._storage.states_since(plural, oldest)

    # Routes.

    def _entrance_changed(self, change):
        if name_of(change.object) not in (STABLE_SERVICE, ROUTE):
            return
        before, after = traffic_through(change.old), traffic_through(change.new)
        if before == after:
            return
        self._world.note(f"    traffic: {after}")
        self._traffic_left_at |= dict.fromkeys(before.keys() - after.keys(), now())
        for name in (name for name, share in after.items() if share > before.get(name, 0)):
            self._is_given_traffic(name, after[name], before, change)

    def _is_given_traffic(self, name, share, before, change):
        service, instance = self._world.service, self._world.serve_in(name)
        if is_ending(service):
            return
        if name in self._traffic_left_at and name not in (holder_of(service, role) for role in ROLES):
            self._object("a retired cluster gets no traffic", f"{name} gets {share}%")
        if change.plural == "services" and any(not self._seemed_dark(each, change) for each in before):
            self._serves(name, change, None)
        is_bound = _is_upgrading(service) and name != self._rescuer
        if instance and is_bound and share > _percent(instance.capacity):
            self._object("traffic never exceeds capacity", f"{name} gets {share}% of {instance.capacity}%")
        self._token_stays(name)

    def _exists(self, name):
        cluster = self._storage.get("rayclusters", NAMESPACE, name)
        return cluster is not None and not terminating(cluster)

    def _token_stays(self, name):
        pod = self._world.containers_of(name)[-1].pod
        for variable in pod["spec"]["containers"][0]["env"]:
            if variable["name"] == "RAY_AUTH_TOKEN" and self._exists(name):
                place = variable["valueFrom"]["secretKeyRef"]
                token = self._storage.get("secrets", NAMESPACE, place["name"])["data"][place["key"]]
                self._token = self._token or token
                if token != self._token:
                    self._object("the token stays", f"{name} has another, in {place['name']}")

    # Configs.

    def config_arrives(self, head, config):
        name, service = labels_of(head.pod)[CLUSTER], self._world.service
        versions, capacity = versions_in(config), _percent(config.get("target_capacity"))
        self._world.note(f"    Ray in {name} takes {versions}, at {capacity}%")
        share = traffic(self._storage).get(name, 0)
        if share and versions not in self._configs_had[name] and not self._was_meant_for(name, versions):
            self._object("the good version stays", f"{name} is given {versions}, which is for another image")
        self._configs_had[name].append(versions)
        if name == self._rescuer and capacity == 100:
            self._rescuer = None
        if self._world.setup.surge and not is_ending(service) and _is_upgrading(service):
            self._capacity_suffices(name, capacity, share)

    def _was_meant_for(self, name, versions):
        made = next(each.new for each in self._storage.log["rayclusters"] if name_of(each.object) == name)
        specs = (each.object for each in self._storage.log["rayservices"])
        return (versions, image_in(made["spec"])) in (
            (declared_by(each), wanted_image(each)) for each in specs
        )

    def _capacity_suffices(self, name, capacity, share):
        holders = [holder_of(self._world.service, role) for role in ROLES]
        others = filter(None, (self._world.serve_in(each) for each in holders if each != name))
        total = capacity + sum(_percent(each.capacity) for each in others)
        is_excused = capacity <= self._excused_capacity.get(name, -1)
        if share > capacity and name != self._rescuer:
            self._object("traffic never exceeds capacity", f"{name} has {share}%, and shrinks to {capacity}%")
        elif name == holders[1] and total > 100 + self._world.setup.surge and not is_excused:
            self._object("steps are small", f"the clusters have {total}% capacity")

    # Deletions.

    def _cluster_changed(self, change):
        service = self._world.service
        if not change.author or change.author.request.method != "DELETE" or is_ending(service):
            return
        name, left_at = name_of(change.old), self._traffic_left_at.get(name_of(change.old))
        is_useless = not holder_of(service, ACTIVE) and self._seemed_dark(name, change)
        if (name in traffic(self._storage) and not is_useless) or name in (
            holder_of(service, role) for role in ROLES
        ):
            self._object("a cluster in use stays", f"{name} is deleted, with {traffic(self._storage)}")
        elif left_at is not None and not self._seemed_dark(name, change):
            self._has_had_its_time(name, now() - left_at)

    def _has_had_its_time(self, name, idle):
        delay = self._world.setup.deletion_delay
        answering = (each for each in self._world.containers_of(name) if self._can_be_asked(each))
        if idle < delay:
            self._object("a cluster has its delay", f"{name} is deleted {idle:.1f} s after its last request")
        elif idle < delay + DRAIN_TIMEOUT and any(
            self._world.serve.in_flight(each, now()) for each in answering
        ):
            self._object("requests are finished", f"{name} is deleted with one in flight")

    def _can_be_asked(self, container):
        pod = self._storage.get("pods", *key_of(container.pod))
        return container.listens and pod is not None and is_live(pod)


def _is_upgrading(service):
    return all(holder_of(service, role) for role in ROLES)


def _capacity(service, role):
    return _percent(role_of(service, role).get("targetCapacity"))


def _percent(capacity):
    return 100 if capacity is None else capacity
