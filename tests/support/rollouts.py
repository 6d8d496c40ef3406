"""Manifests of the Numaflow family, and a way to follow one rollout on a real API server."""

from tests.support import conditions
from tests.support.waiting import eventually
from trimtab.numaflow import labels

API = "numaplane.numaproj.io/v1alpha1"
CHILDREN = {
    "monovertexrollouts": "monovertices",
    "pipelinerollouts": "pipelines",
    "isbservicerollouts": "interstepbufferservices",
}


def _rollout(kind, field, name, spec, schedule, **rest):
    strategy = {"progressive": {"assessmentSchedule": schedule}} | rest.pop("strategy", {})
    body = {field: {"spec": spec}, "strategy": strategy, **rest}
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": body}


def sidecar(image, *args):
    return {"container": {"image": image} | ({"args": list(args)} if args else {})}


def mono_vertex(image="sink:1.0.0", pods=4, schedule="10,200,60,10", name="mv", spec=None, **rest):
    inner = {
        "scale": {"min": pods, "max": max(pods, 8)},
        "source": {"udsource": sidecar("source:1.0.0")},
        "sink": {"udsink": sidecar(image)},
    }
    return _rollout("MonoVertexRollout", "monoVertex", name, inner | (spec or {}), schedule, **rest)


def pipeline(image="sink:1.0.0", pods=2, schedule="10,200,60,10", name="pl", spec=None, **rest):
    scale = {"min": pods, "max": pods}
    inner = {
        "vertices": [
            {"name": "in", "scale": dict(scale), "source": {"udsource": sidecar("source:1.0.0")}},
            {"name": "out", "scale": dict(scale), "sink": {"udsink": sidecar(image)}},
        ],
        "edges": [{"from": "in", "to": "out"}],
    }
    return _rollout("PipelineRollout", "pipeline", name, inner | (spec or {}), schedule, **rest)


def isb_service(version="2.10.3", replicas=3, name="default", **rest):
    spec = {"jetstream": {"version": version, "replicas": replicas}}
    return _rollout("ISBServiceRollout", "interStepBufferService", name, spec, "", **rest)


def controller_rollout(version="1.8.0", **more):
    spec = {"controller": {"version": version, **more}}
    metadata = {"name": "numaflow-controller"}
    return {"apiVersion": API, "kind": "NumaflowControllerRollout", "metadata": metadata, "spec": spec}


def config_map(name, data, purpose=None):
    metadata = {"name": name} | ({"labels": {labels.CONFIG: purpose}} if purpose else {})
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def preference(strategy):
    return config_map("strategy", {"upgradeStrategy": strategy}, "namespace-level-config")


def hpa(child="{{.monovertex-name}}", most=8):
    target = {"apiVersion": "numaflow.numaproj.io/v1alpha1", "kind": "MonoVertex", "name": child}
    spec = {"scaleTargetRef": target, "maxReplicas": most}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "hpa"},
        "spec": spec,
    }


class Rollout:
    def __init__(self, kube, manifest):
        self.kube, self.name, self.plural = kube, manifest["metadata"]["name"], manifest["kind"].lower() + "s"
        kube.create(manifest)

    def change(self, manifest):
        self.kube.patch(
            self.plural, self.name, [{"op": "replace", "path": "/spec", "value": manifest["spec"]}]
        )

    @property
    def status(self):
        found = self.kube.get(self.plural, self.name)
        assert found["status"]["observedGeneration"] == found["metadata"]["generation"]
        return found["status"]

    def condition(self, type):
        return conditions.find(self.status, type) or {}

    def children(self):
        """The state of each, by name."""
        found = self.kube.list(CHILDREN[self.plural], f"{labels.PARENT}={self.name}")
        return {each["metadata"]["name"]: each["metadata"]["labels"][labels.STATE] for each in found}

    def wait_for(self, type, reason, seconds=120):
        """Returns the message."""

        def message():
            assert self.condition(type)["reason"] == reason, self.status["conditions"]
            return [self.condition(type)["message"]]

        return eventually(message, seconds)[0]

    def wait_settled(self, child=None, seconds=180):
        def settled():
            assert self.status["phase"] == "Deployed", self.status["message"]
            assert self.condition("Ready")["status"] == "True", self.condition("Ready")
            assert child is None or self.children() == {child: "promoted"}
            return True

        eventually(settled, seconds, every=0.5)
