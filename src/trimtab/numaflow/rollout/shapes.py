"""What sets the three kinds of rollout apart. Their planner is one."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass

from trimtab.model.core import Custom
from trimtab.model.meta import Json, Resource
from trimtab.model.pod import Pod
from trimtab.numaflow import labels
from trimtab.numaflow.api import crds, inner, others
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.pausing import is_paused


@dataclass(frozen=True, slots=True, kw_only=True)
class Shape:
    rollout: Resource[Custom]
    child: Resource[Content]
    field: str
    """Where the rollout's spec has the child."""
    inner: type
    word: str
    """In placeholders and analysis arguments."""
    title: str
    """In the names of status fields."""
    pods: Resource[Pod]
    pod_label: str
    component: str

    @property
    def config_key(self) -> str:
        return self.child.kind.lower()

    def vertices(self, spec: Json, name: str) -> dict[str, Json]:
        """The parts of a child's spec that each have a `scale`. A MonoVertex is its own only one."""
        if self is MONO_VERTEX:
            return {name: spec}
        return {each["name"]: each for each in spec.get("vertices", ())} if self is PIPELINE else {}

    def vertex_of(self, pod: Pod) -> str:
        return pod.metadata.labels.get(labels.VERTEX_NAME if self is PIPELINE else self.pod_label, "")

    def can_ingest(self, spec: Json) -> bool:
        sources = [
            each for each in self.vertices(spec, "").values() if self is MONO_VERTEX or "source" in each
        ]
        return not is_paused(spec) and not (sources and all(map(is_switched_off, sources)))

    def pinned(self, spec: Json, name: str, pods: Mapping[str, int]) -> Json:
        """A copy in which these vertices have exactly so many pods."""
        spec = deepcopy(spec)
        for vertex_name, vertex in self.vertices(spec, name).items():
            if (count := pods.get(vertex_name)) is not None:
                vertex["scale"] = vertex.get("scale", {}) | {"min": count, "max": count, "disabled": False}
        return spec


def is_switched_off(vertex: Json) -> bool:
    return bool(vertex.get("scale", {}).get("max") == 0)


MONO_VERTEX = Shape(
    rollout=crds.MONO_VERTEX_ROLLOUT,
    child=others.MONO_VERTEX,
    field="monoVertex",
    inner=inner.MonoVertexSpec,
    word="monovertex",
    title="MonoVertex",
    pods=others.MONO_VERTEX_POD,
    pod_label=labels.MONO_VERTEX_NAME,
    component="mono-vertex",
)
PIPELINE = Shape(
    rollout=crds.PIPELINE_ROLLOUT,
    child=others.PIPELINE,
    field="pipeline",
    inner=inner.PipelineSpec,
    word="pipeline",
    title="Pipeline",
    pods=others.VERTEX_POD,
    pod_label=labels.PIPELINE_NAME,
    component="vertex",
)
ISB_SERVICE = Shape(
    rollout=crds.ISB_ROLLOUT,
    child=others.ISB_SERVICE,
    field="interStepBufferService",
    inner=inner.ISBServiceSpec,
    word="isbsvc",
    title="ISBService",
    pods=others.ISB_POD,
    pod_label=labels.ISB_NAME,
    component="isbsvc",
)
