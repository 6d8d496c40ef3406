"""A stand-in for Numaflow's controller, for the simulation and for real API servers alike.

It copies what Numaflow 1.8.0 was seen to do, the misleading parts included: a child is Running, with every
condition True, before any pod is ready, and a Pipeline is Paused whether or not it drained.
"""

import time

from tests.support.conditions import holds
from tests.support.stand_ins import Background
from trimtab.model.digest import name_suffix
from trimtab.numaflow import labels
from trimtab.numaflow.api import others

RESOURCES = (others.MONO_VERTEX, others.PIPELINE, others.VERTEX, others.ISB_SERVICE)
FINALIZER = "numaflow.numaproj.io/pipeline-controller"
LOOK_SECONDS = 10
"""Numaflow first looks at a pausing Pipeline's buffers this long after it has stopped the sources."""

HANDSHAKE_LOG = """\
2024-10-15T18:01:04.1Z  INFO monovertex::server_info: Server info file: ServerInfo { protocol: "uds", \
language: "go", minimum_numaflow_version: "1.3.1-z", version: "v0.8.0", metadata: Some({}) }
2024-10-15T18:01:04.2Z  INFO monovertex::server_info: Server info file: ServerInfo { protocol: "uds", \
language: "rust", minimum_numaflow_version: "1.3.1-z", version: "0.1.1", metadata: Some({}) }
2024-10-15T18:01:04.3Z ERROR monovertex: Application error: GRPCError("status: InvalidArgument, \
message: \\"Handshake request not received\\", password: hunter2")
2024-10-15T18:01:04.4Z  INFO monovertex: Gracefully Exiting...
"""


def name_of(body):
    return body["metadata"]["name"]


def is_paused(child):
    return child["spec"].get("lifecycle", {}).get("desiredPhase") == "Paused"


def sink_image(vertex):
    return vertex.get("sink", {}).get("udsink", {}).get("container", {}).get("image", "")


class Numaflow:
    """`cluster` has `list`, `create`, `patch` and `delete`, for one namespace."""

    def __init__(self, cluster, clock):
        self.cluster, self._clock = cluster, clock
        self.backlog = {}
        """The messages in each Pipeline's buffers."""
        self._pausing_since = {}

    def pod_spec(self, vertex):
        containers = [
            {"name": "numa", "image": "numaflow:v1.3.3"},
            {"name": "udsink", "image": sink_image(vertex) or "source:1.0.0"},
        ]
        return {"containers": containers}

    def nats(self, version):
        return {"name": "main", "image": f"nats:{version}"}

    def sync(self):
        for each in self.cluster.list("monovertices"):
            marks = {labels.MONO_VERTEX_NAME: name_of(each), labels.COMPONENT: "mono-vertex"}
            counts = self._run_pods(each, f"{name_of(each)}-mv", marks, is_paused(each))
            phase = "Paused" if is_paused(each) else "Running"
            self._report(
                "monovertices", each, ["Deployed", "DaemonHealthy", "PodsHealthy"], phase=phase, **counts
            )
        for each in self.cluster.list("interstepbufferservices"):
            self._sync_isb(each)
        for each in self.cluster.list("pipelines"):
            self._sync_pipeline(each)

    def _sync_isb(self, isb):
        name, wanted = name_of(isb), isb["spec"]["jetstream"]
        marks = {labels.ISB_NAME: name, labels.COMPONENT: "isbsvc"}
        template = {"metadata": {"labels": marks}, "spec": {"containers": [self.nats(wanted["version"])]}}
        spec = {"replicas": wanted["replicas"], "selector": {"matchLabels": marks}, "template": template}
        present = self._keep("statefulsets", "apps/v1", "StatefulSet", f"isbsvc-{name}-js", isb, marks, spec)
        unmet = [] if present.get("status", {}).get("readyReplicas") else ["ChildrenResourcesHealthy"]
        self._report("interstepbufferservices", isb, ["Configured", "Deployed"], unmet, phase="Running")

    def _sync_pipeline(self, pipeline):
        name, deleted = name_of(pipeline), "deletionTimestamp" in pipeline["metadata"]
        if deleted == (FINALIZER in pipeline["metadata"].get("finalizers", ())):
            self.cluster.patch(
                "pipelines", name, {"metadata": {"finalizers": [] if deleted else [FINALIZER]}}
            )
        if deleted:
            return
        services = map(name_of, self.cluster.list("interstepbufferservices"))
        if (
            not pipeline["spec"].get("edges")
            or pipeline["spec"]["interStepBufferServiceName"] not in services
        ):
            self._report(
                "pipelines", pipeline, [], ["Configured"], phase="Failed", message="invalid pipeline"
            )
            return
        phase, drained = self._lifecycle(pipeline)
        for wanted in pipeline["spec"]["vertices"]:
            marks = {
                labels.PIPELINE_NAME: name,
                labels.VERTEX_NAME: wanted["name"],
                labels.COMPONENT: "vertex",
            }
            vertex = self._keep(
                "vertices",
                pipeline["apiVersion"],
                "Vertex",
                f"{name}-{wanted['name']}",
                pipeline,
                marks,
                wanted,
            )
            stopped = phase == "Paused" or (phase == "Pausing" and "source" in wanted)
            counts = self._run_pods(vertex, name_of(vertex), marks, stopped)
            self._report("vertices", vertex, ["Deployed", "PodsHealthy"], phase="Running", **counts)
        met = [
            "Configured",
            "Deployed",
            "VerticesHealthy",
            "DaemonServiceHealthy",
            "SideInputsManagersHealthy",
        ]
        self._report("pipelines", pipeline, met, phase=phase, drainedOnPause=drained or None, message=None)

    def _lifecycle(self, pipeline):
        name, status = name_of(pipeline), pipeline.get("status", {})
        if not is_paused(pipeline):
            self._pausing_since.pop(name, None)
            return "Running", False
        if status.get("phase") == "Paused":
            return "Paused", status.get("drainedOnPause")
        waited = self._clock() - self._pausing_since.setdefault(name, self._clock())
        if waited >= LOOK_SECONDS and not self.backlog.get(name):
            return "Paused", True
        overdue = waited >= pipeline["spec"]["lifecycle"].get("pauseGracePeriodSeconds", 30)
        return "Paused" if overdue else "Pausing", False

    def _run_pods(self, owner, stem, marks, stopped):
        scale, replicas = owner["spec"].get("scale", {}), owner["spec"].get("replicas", 1)
        if not scale.get("disabled"):
            replicas = min(max(replicas, scale.get("min", 0)), scale.get("max", 50))
        spec = self.pod_spec(owner["spec"])
        wanted = {f"{stem}-{n}-{name_suffix(spec, n)}" for n in range(0 if stopped else replicas)}
        pods = {
            name_of(pod): pod
            for pod in self.cluster.list("pods")
            if marks.items() <= pod["metadata"].get("labels", {}).items()
        }
        for name in sorted(wanted - pods.keys()):
            self.cluster.create(
                {"apiVersion": "v1", "kind": "Pod", "metadata": _owned(name, owner, marks), "spec": spec}
            )
        for name in sorted(pods.keys() - wanted):
            if "deletionTimestamp" not in pods[name]["metadata"]:
                self.cluster.delete("pods", name)
        ready = sum(holds(pods[name]["status"], "Ready") for name in wanted & pods.keys())
        return {"desiredReplicas": len(wanted), "readyReplicas": ready or None}

    def _keep(self, plural, api_version, kind, name, owner, marks, spec):
        present = next((each for each in self.cluster.list(plural) if name_of(each) == name), None)
        stamp = {"hash": name_suffix(spec)}
        if present is None:
            metadata = _owned(name, owner, marks) | {"annotations": stamp}
            return self.cluster.create(
                {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
            )
        if present["metadata"]["annotations"] == stamp:
            return present
        gone = dict.fromkeys(present["spec"]) if kind == "Vertex" else {}
        scale = (
            {"scale": dict.fromkeys(("min", "max", "disabled")) | spec["scale"]} if "scale" in spec else {}
        )
        return self.cluster.patch(
            plural, name, {"metadata": {"annotations": stamp}, "spec": gone | spec | scale}
        )

    def _report(self, plural, child, met, unmet=(), **fields):
        conditions = [{"type": type, "status": "True", "reason": "Successful"} for type in met]
        conditions += [{"type": type, "status": "False", "reason": "Unavailable"} for type in unmet]
        status = fields | {"conditions": conditions, "observedGeneration": child["metadata"]["generation"]}
        if any(child.get("status", {}).get(field) != value for field, value in status.items()):
            self.cluster.patch(plural, f"{name_of(child)}/status", {"status": status})


def _owned(name, owner, marks):
    reference = {field: owner[field] for field in ("apiVersion", "kind")}
    reference |= {"name": name_of(owner), "uid": owner["metadata"]["uid"], "controller": True}
    return {"name": name, "labels": marks, "ownerReferences": [reference]}


class InBackground(Numaflow, Background):
    """For a real API server. Its pods are BusyBox, and numa fails as 1.3.3 did if a tag is `stable`."""

    def __init__(self, kube):
        super().__init__(kube, time.monotonic)

    def nats(self, version):
        return {"name": "main", "image": f"busybox:{version}", "command": ["sleep", "3600"]}

    def pod_spec(self, vertex):
        image, idle = sink_image(vertex) or "busybox:1.0.0", ["sleep", "3600"]
        fail = ["sh", "-c", 'sleep 1; printf %s "$0"', HANDSHAKE_LOG]
        numa = {
            "name": "numa",
            "image": "busybox:1.3.3",
            "command": fail if image.endswith(":stable") else idle,
        }
        return {
            "containers": [numa, {"name": "udsink", "image": image, "command": idle}],
            "terminationGracePeriodSeconds": 1,
        }
