"""One RayJob, with a cluster that the cluster's own planner runs, and a Ray that a test scripts."""

from dataclasses import dataclass, field, replace

import msgspec

from tests.support.manifests import ray_job
from tests.unit.ray.harness import NOW, ClusterHarness, actions, merged, node, view
from trimtab.model.core import Custom
from trimtab.model.meta import timestamp
from trimtab.model.pod import POD
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Create, Delete, Patch
from trimtab.planning.requests import HttpGet, HttpSend, Outcome, ReadLog, Result
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.dashboard import nodes
from trimtab.ray.job.planner import plan
from trimtab.ray.job.submitter import CONTAINER, SUBMITTER_JOB, SUBMITTER_POD
from trimtab.ray.settings import Settings


@dataclass
class Ray:
    session: str = "session-1"
    job: dict | None = None
    silent_since: float | None = None
    refusal: str = ""
    runs_another_job: bool = False
    received: list[HttpSend] = field(default_factory=list)

    def respond(self, request, now):
        if self.silent_since is not None:
            return Result(Outcome.UNREACHABLE, now, error="timed out", failing_since=self.silent_since)
        if isinstance(request, HttpSend):
            return self._receive(request, now)
        if request.path == "/api/version":
            return _reply(request, now, {"ray_commit": "c", "session_name": self.session})
        if request.path == nodes.A_RUNNING_JOB_PATH:
            return _reply(request, now, {"data": {"result": {"result": [{}] * self.runs_another_job}}})
        return _reply(request, now, self.job) if self.job else _not_found(now)

    def _receive(self, request, now):
        if request.provided[1] != self.session:
            return Result(Outcome.NOT_SENT, now, failing_since=now)
        self.received.append(request)
        if request.path.endswith("/stop"):
            return Result(Outcome.ANSWERED, now) if self.job else _not_found(now)
        if self.refusal:
            return Result(Outcome.FAILED, now, failing_since=NOW, http_status=400, complaint=self.refusal)
        self.job = {"status": "PENDING"}
        return Result(Outcome.ANSWERED, now)


def _reply(request, now, body):
    return Result(Outcome.ANSWERED, now, request.parse(msgspec.json.encode(body)))


def _not_found(now):
    return Result(Outcome.FAILED, now, error="HTTP 404", failing_since=NOW, http_status=404)


class JobHarness:
    def __init__(self, manifest=None, settings=None, labels=None, selected=None):
        """`selected` is the manifest of a cluster that exists already."""
        identity = {"namespace": "team", "uid": "job-uid", "generation": 1, "labels": labels}
        self.job = merged(manifest or ray_job(), {"metadata": identity})
        self.settings, self.now, self.ray = settings or Settings(), NOW, Ray()
        self.cluster = ClusterHarness(selected).settle() if selected else None
        self.starts_clusters = True
        self.children, self.backoffs, self.unavailable, self.events = {}, {}, {}, ()
        self.phases, self.writes = [], []

    def observed(self):
        bodies = dict(self.children)
        if self.cluster:
            bodies |= {RAY_CLUSTER: {"": self.cluster.cluster}, POD: self.cluster.pods}
        children = {kind: [view(body, kind.view) for body in each.values()] for kind, each in bodies.items()}
        nodes = {"elsewhere": node("elsewhere")} | (self.cluster.nodes if self.cluster else {})
        subject, seed = view(self.job, Custom), len(self.writes)
        return Observed(subject, self.now, seed, children, nodes, self.unavailable, self.backoffs)

    def plan(self):
        """With a result for every read and call."""
        observed, results = self.observed(), {}
        while True:
            decided = plan(replace(observed, results=results), self.settings)
            planned = (*decided.requests, *actions(decided, HttpSend))
            if not (requests := [request for request in planned if request not in results]):
                return decided
            results |= {request: self._respond(request) for request in requests}

    def settle(self, after=0):
        """Lets that many seconds pass, then carries out plans until nothing changes."""
        self.now += after
        for _ in range(40):
            decided = self.plan()
            changes = actions(decided, Create | Patch | Delete)
            for change in changes:
                self._apply(change)
            if self.job is None or (not changes and decided.status in (None, self.status)):
                return self
            if not changes:
                self.job["status"] = decided.status
        raise AssertionError(f"it does not come to rest: {changes}")

    def run(self):
        """Up to where Ray runs the job."""
        self.settle().ray.job = {"status": "RUNNING", "message": "It runs."}
        return self.settle()

    def end(self, status, message="It is over."):
        self.ray.job = {"status": status, "message": message, "end_time": int(self.now * 1000)}
        if self.submitter:
            self.end_submitter()
        return self.settle()

    def edit(self, **spec):
        generation = self.job["metadata"]["generation"] + 1
        self.job = merged(self.job, {"spec": spec, "metadata": {"generation": generation}})
        return self

    def delete(self):
        self.job["metadata"]["deletionTimestamp"] = timestamp(self.now)
        return self

    def lose_head(self):
        del self.cluster.pods[self.cluster.head]
        return self

    def end_submitter(self, type="Complete", message=""):
        end = {"type": type, "status": "True", "message": message, "lastTransitionTime": timestamp(self.now)}
        self.submitter["status"] = {"conditions": [end]}
        return self

    def add_submitter_pod(self, status, **spec):
        owner = SUBMITTER_JOB.owner_reference(view(self.submitter, SUBMITTER_JOB.view))
        metadata = {"name": "job-pod", "namespace": "team", "uid": "pod-uid", "ownerReferences": [owner]}
        self.children[SUBMITTER_POD] = {
            "job-pod": {
                "metadata": metadata | {"creationTimestamp": timestamp(self.now)},
                "spec": self.submitter["spec"]["template"]["spec"] | {"nodeName": "elsewhere"} | spec,
                "status": status,
            }
        }
        return self

    @property
    def status(self):
        return self.job.get("status", {})

    @property
    def phase(self):
        return self.status.get("jobDeploymentStatus", "")

    @property
    def ready(self):
        return find_condition(self.status, "Ready")

    @property
    def submitter(self):
        return self.children.get(SUBMITTER_JOB, {}).get("job")

    def made(self, kind):
        return [each.body for each in self.writes if isinstance(each, Create) and each.resource.kind == kind]

    def _respond(self, request):
        if isinstance(request, HttpGet | HttpSend):
            return self.ray.respond(request, self.now)
        return Result(
            Outcome.ANSWERED, self.now, request.parse("") if isinstance(request, ReadLog) else self.events
        )

    def _apply(self, change):
        self.writes.append(change)
        if change.resource == RAY_JOB:
            before = self.phase
            self.job = None if isinstance(change, Delete) else merged(self.job, change.changes)
            self.phases += [self.phase] if self.job and self.phase != before else []
        elif change.resource == RAY_CLUSTER:
            self._apply_to_cluster(change)
        elif change.resource == POD:
            self.cluster.edit_pod(change.key.name, change.changes)
        else:
            bodies, name = self.children.setdefault(change.resource, {}), change.key.name
            if isinstance(change, Delete):
                del bodies[name]
            elif isinstance(change, Patch):
                bodies[name] = merged(bodies[name], change.changes)
            else:
                stamp = {"uid": f"child-{len(self.writes)}", "creationTimestamp": timestamp(self.now)}
                bodies[name] = merged(change.body, {"metadata": stamp})

    def _apply_to_cluster(self, change):
        if isinstance(change, Delete):
            self.cluster = None
        elif isinstance(change, Patch):
            self.cluster.cluster = merged(self.cluster.cluster, change.changes)
        else:
            self.cluster = ClusterHarness(change.body, self.settings)
            self.ray = Ray(f"session-{len(self.made('RayCluster'))}", refusal=self.ray.refusal)
            if self.starts_clusters:
                self.cluster.settle()


def find_condition(status, type):
    return next((each for each in status.get("conditions", ()) if each["type"] == type), None)


def job_harness(**spec):
    return JobHarness(ray_job(**spec))


def pending(reason, message=""):
    state = {"waiting": {"reason": reason, "message": message}}
    return {"phase": "Pending", "containerStatuses": [{"name": CONTAINER, "state": state}]}


def failed(message=""):
    state = {"terminated": {"exitCode": 3, "reason": "Error", "message": message}}
    return {"phase": "Failed", "containerStatuses": [{"name": CONTAINER, "state": state}]}


def bad_image(container):
    status = pending("ErrImagePull", "manifest unknown")
    status["containerStatuses"][0]["name"] = container
    return status


def starting(**spec):
    harness = job_harness(**spec)
    harness.starts_clusters = False
    return harness.settle()


def with_head(harness, status, spec):
    head = harness.cluster.settle().pods[harness.cluster.head]
    head["status"], head["spec"] = status, head["spec"] | spec
    harness.cluster.cluster["status"] = {}
    harness.cluster.cluster["status"] = harness.cluster.plan().status
    return harness.settle()


def rules(*rows):
    listed = [{"policy": policy, "condition": condition} for policy, condition in rows]
    return {"deletionStrategy": {"deletionRules": listed}}


def either(success, failure):
    return {"deletionStrategy": {"onSuccess": {"policy": success}, "onFailure": {"policy": failure}}}


def after(status, ttl=0):
    return {"jobDeploymentStatus" if status == "Failed" else "jobStatus": status, "ttlSeconds": ttl}
