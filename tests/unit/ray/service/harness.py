"""One RayService, with clusters that their own planner runs, and a Ray Serve on each that a test scripts."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache

import msgspec

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, merged, view
from tests.unit.ray.job.harness import find_condition
from trimtab.model.core import SECRET, SERVICE, Custom
from trimtab.model.meta import timestamp
from trimtab.model.pod import POD
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Create, Delete, Patch
from trimtab.planning.requests import HttpSend, Outcome, Result
from trimtab.planning.status import read
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.service import RAY_SERVICE, RayServiceStatus
from trimtab.ray.dashboard.nodes import SERVE_HEALTH_PATH
from trimtab.ray.dashboard.serve import METRICS_PATH
from trimtab.ray.service.clusters import TOKEN
from trimtab.ray.service.planner import plan
from trimtab.ray.service.roles import Roles
from trimtab.ray.service.routing import ENDPOINT_SLICE, GATEWAY, HTTP_ROUTE
from trimtab.ray.settings import Settings


def serve_config(version):
    return f"applications:\n- name: shop\n  import_path: shop:{version}\n"


def workers(*groups, **fields):
    """An edit of the cluster's spec: the usual group with these fields, and then more groups."""
    return {"workerGroupSpecs": [group(**{"replicas": 1} | fields), *groups]}


def head_with(**container):
    return {"headGroupSpec": {"template": template(container=container)}}


def incremental(**options):
    pace = {"maxSurgePercent": 50, "stepSizePercent": 25, "intervalSeconds": 10, "gatewayClassName": "edge"}
    strategy = {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": pace | options}
    return {"upgradeStrategy": strategy, "rayClusterConfig": {"enableInTreeAutoscaling": True}}


def ray_service(name="web", annotations=None, cluster=None, **spec):
    usual = {"serveConfigV2": serve_config("v1"), "rayClusterConfig": ray_cluster()["spec"] | workers()}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": merged(merged(usual, spec), {"rayClusterConfig": cluster or {}}),
    }


@dataclass
class Serve:
    status: str = "RUNNING"
    message: str = ""
    refusal: str = ""
    proxy: Outcome = Outcome.ANSWERED
    in_flight: int = 0
    room: int = 100
    """The capacity beyond which replicas never start."""
    config: dict | None = None
    received: list[dict] = field(default_factory=list)

    def respond(self, request, now, before):
        since = (before and before.failing_since) or now
        if isinstance(request, HttpSend):
            if self.refusal:
                return Result(
                    Outcome.FAILED, now, failing_since=since, http_status=400, complaint=self.refusal
                )
            self.config = msgspec.json.decode(request.body)
            self.received.append(self.config)
            return Result(Outcome.ANSWERED, now)
        if request.path == SERVE_HEALTH_PATH:
            outcome = self.proxy if self.config else Outcome.CONNECTION_REFUSED
            return Result(outcome, now, failing_since=None if outcome is Outcome.ANSWERED else since)
        if request.path == METRICS_PATH:
            body = f"ray_serve_num_ongoing_http_requests {self.in_flight}.0\n"
            return Result(Outcome.ANSWERED, now, request.parse(body.encode()))
        config = self.config or {}
        fits = (config.get("target_capacity") or 0) <= self.room
        state = {"status": self.status if fits else "DEPLOYING", "message": self.message}
        details = {
            "applications": {each["name"]: state for each in config.get("applications", ())},
            "target_capacity": config.get("target_capacity"),
        }
        return Result(Outcome.ANSWERED, now, request.parse(msgspec.json.encode(details)))

    @property
    def versions(self):
        return [each["applications"][0]["import_path"].partition(":")[2] for each in self.received]


class ServeClusterHarness(ClusterHarness):
    def __init__(self, body, settings, number, now, serve):
        super().__init__(body, settings)
        self.name, self.serve, self._made = body["metadata"]["name"], serve, 20 * number
        self.cluster["metadata"] |= {"uid": f"cluster-{number}", "creationTimestamp": timestamp(now)}

    @property
    def spec(self):
        return self.cluster["spec"]

    @property
    def annotations(self):
        return self.cluster["metadata"]["annotations"]

    def set_pod_status(self, name, status, **spec):
        """Gives a pod this status, and has the cluster's planner report on it."""
        self.pods[name] |= {"status": status, "spec": self.pods[name]["spec"] | spec}
        self.cluster["status"] = {}
        self.cluster["status"] = self.plan().status


class ServiceHarness:
    def __init__(self, manifest=None, settings=None):
        identity = {"namespace": "team", "uid": "service-uid", "generation": 1}
        self.service = merged(manifest or ray_service(), {"metadata": identity})
        self.settings, self.now = settings or Settings(), NOW
        self.clusters, self.next_serve = {}, Serve()
        self.children = {SERVICE: {}, GATEWAY: {}, HTTP_ROUTE: {}, SECRET: {}}
        self.gateway_conditions = {"Accepted": "True", "Programmed": "True", "ResolvedRefs": "True"}
        """What the gateway's controller says."""
        self.results, self.backoffs, self.unavailable = {}, {}, {}
        self.writes, self.statuses, self._clusters_made = [], [], 0

    def plan(self):
        bodies = {resource: list(each.values()) for resource, each in self.children.items()}
        facts = {
            "conditions": [{"type": type, "status": truth} for type, truth in self.gateway_conditions.items()]
        }
        bodies[GATEWAY] = [each | {"status": facts} for each in bodies[GATEWAY]]
        bodies[HTTP_ROUTE] = [each | {"status": {"parents": [facts]}} for each in bodies[HTTP_ROUTE]]
        bodies[TOKEN] = [each for each in bodies[SECRET] if labels.ORIGIN_NAME in each["metadata"]["labels"]]
        bodies[RAY_CLUSTER] = [cluster.cluster for cluster in self.clusters.values()]
        bodies[POD] = [pod for cluster in self.clusters.values() for pod in cluster.pods.values()]
        bodies[ENDPOINT_SLICE] = list(self._slices(bodies[POD]))
        children = {resource: view(each, list[resource.view]) for resource, each in bodies.items()}
        subject, seed = view(self.service, Custom), self._clusters_made
        observed = Observed(
            subject, self.now, seed, children, {}, self.unavailable, self.backoffs, self.results
        )
        return plan(observed, self.settings)

    def settle(self, after=0):
        """Lets that many seconds pass, then carries out plans and answers requests until nothing changes."""
        self.now += after
        self._poll(list(self.results))
        for _ in range(60):
            decided = self.plan()
            paused = "trimtab/paused" in self.service["metadata"]["annotations"]
            changes = [] if paused else actions(decided, Create | Patch | Delete)
            for change in changes:
                self._apply(change)
            if not changes and decided.status not in (None, self.status):
                self.service["status"] = decided.status
            if self.statuses[-1:] != [self.status]:
                self.statuses.append(self.status)
            calls = [] if paused else actions(decided, HttpSend)
            if not (self._poll([*decided.requests, *calls]) or changes):
                return self
        raise AssertionError(f"it does not come to rest: {changes}")

    def edit(self, cluster=None, **spec):
        metadata = {"generation": self.service["metadata"]["generation"] + 1}
        spec = merged({"rayClusterConfig": cluster or {}}, spec) | spec
        self.service = merged(self.service, {"spec": spec, "metadata": metadata})
        return self

    def upgrade(self, image="shop:2", **serve):
        """The keywords script the next cluster's Serve."""
        self.next_serve = Serve(**serve)
        return self.edit(head_with(image=image)).settle(after=5)

    def annotate(self, annotations):
        self.service = merged(self.service, {"metadata": {"annotations": annotations}})
        return self

    def restart_operator(self):
        self.results, self.writes = {}, []
        return self

    @property
    def status(self):
        return self.service.get("status", {})

    @property
    def roles(self):
        return Roles.stored(read(view(self.service, Custom), RayServiceStatus))

    @property
    def active(self):
        return self.clusters.get(self.roles.active.cluster)

    @property
    def pending(self):
        return self.clusters.get(self.roles.pending.cluster)

    @property
    def services(self):
        return self.children[SERVICE]

    @property
    def leads_to(self):
        """The clusters that the stable Services select."""
        return {each["spec"]["selector"][labels.CLUSTER] for each in self.services.values()}

    def condition(self, type):
        return find_condition(self.status, type)

    def reason(self, type="UpToDate"):
        return self.condition(type)["reason"]

    def message(self, type="UpToDate"):
        return self.condition(type)["message"]

    def _slices(self, pods):
        of_clusters = (
            each for cluster in self.clusters.values() for each in cluster.children[SERVICE].values()
        )
        for service in (*self.services.values(), *of_clusters):
            name, selector = service["metadata"]["name"], service["spec"]["selector"]
            ends = [
                {"targetRef": {"uid": pod["metadata"]["uid"]}, "conditions": {"ready": _is_ready(pod)}}
                for pod in pods
                if selector.items() <= pod["metadata"]["labels"].items()
            ]
            yield {
                "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
                "endpoints": ends,
            }

    def _poll(self, requests):
        """As the poller does, it repeats all but a call that has succeeded. Returns whether there is news."""
        self.now += 0.001
        before, self.results = self.results, {}
        for request in dict.fromkeys(requests):
            last = before.get(request)
            if isinstance(request, HttpSend) and last and last.outcome is Outcome.ANSWERED:
                self.results[request] = last
            elif cluster := next(
                (each for each in self.clusters.values() if request.pod.key.name in each.pods), None
            ):
                self.results[request] = cluster.serve.respond(request, self.now, last)
        return _substance(before) != _substance(self.results)

    def _apply(self, change):
        self.writes.append(change)
        name = change.key.name
        if change.resource == RAY_SERVICE:
            self.service = merged(self.service, change.changes)
        elif change.resource == RAY_CLUSTER:
            self._apply_to_cluster(change, name)
        elif change.resource == POD:
            self.clusters[change.target.controller.name].edit_pod(name, change.changes)
        else:
            bodies = self.children[SECRET if change.resource == TOKEN else change.resource]
            if isinstance(change, Delete):
                del bodies[name]
            else:
                bodies[name] = (
                    merged(bodies[name], change.changes) if isinstance(change, Patch) else change.body
                )

    def _apply_to_cluster(self, change, name):
        if isinstance(change, Delete):
            del self.clusters[name]
        elif isinstance(change, Patch):
            self.clusters[name].cluster = merged(self.clusters[name].cluster, change.changes)
        else:
            self._clusters_made += 1
            cluster = ServeClusterHarness(
                change.body, self.settings, self._clusters_made, self.now, self.next_serve
            )
            self.clusters[name], self.next_serve = cluster.settle(), Serve()
            self.children[SECRET] |= cluster.children.get(SECRET, {})


def _is_ready(pod):
    return any(
        each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ())
    )


def _substance(results):
    return {request: (result.outcome, result.value) for request, result in results.items()}


def serving(**fields):
    """A service whose first cluster serves. Each manifest is started once, and then copied."""
    return deepcopy(_started(msgspec.json.encode(ray_service(**fields))))


@cache
def _started(manifest):
    harness = ServiceHarness(msgspec.json.decode(manifest)).settle()
    assert harness.reason() == "UpToDate", harness.message()
    harness.writes, harness.statuses = [], []
    return harness


def starting(serve, **fields):
    harness = ServiceHarness(ray_service(**fields))
    harness.next_serve = serve
    return harness.settle()
