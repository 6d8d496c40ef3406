"""The few fields of pods and nodes that the simulation reads. The decoder skips all others."""

from msgspec import Struct, field

from trimtab.sandbox.api import Metadata, Object


class Condition(Struct, frozen=True, gc=False):
    type: str
    status: str
    reason: str = ""


def _status_of(kind: str, conditions: tuple[Condition, ...]) -> str | None:
    return next((condition.status for condition in conditions if condition.type == kind), None)


class Taint(Struct, frozen=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Taint, frozen=True):
    operator: str = "Equal"

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class NodeMetadata(Metadata):
    labels: dict[str, str] = field(default_factory=dict)


class NodeSpec(Struct, frozen=True, gc=False):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Struct, frozen=True, gc=False):
    conditions: tuple[Condition, ...] = ()


class Node(Object):
    metadata: NodeMetadata
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def readiness(self) -> str | None:
        return _status_of("Ready", self.status.conditions)


class PodAnnotations(Struct, frozen=True, gc=False):
    hold: str = field(name="sandbox.trimtab/hold", default="")


class PodMetadata(Metadata):
    annotations: PodAnnotations = field(default_factory=PodAnnotations)
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int | None = None


class Container(Struct, frozen=True, rename="camel", gc=False):
    name: str
    image: str = ""
    restart_policy: str = ""


class PodSpec(Struct, frozen=True, rename="camel", gc=False):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    node_name: str = ""
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] = ()
    scheduling_gates: tuple[dict[str, str], ...] = ()


class PodStatus(Struct, frozen=True, gc=False):
    phase: str = "Pending"
    conditions: tuple[Condition, ...] = ()


class Pod(Object):
    metadata: PodMetadata
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.metadata.namespace}/pods/{self.metadata.name}"

    @property
    def unschedulable(self) -> bool:
        return Condition("PodScheduled", "False", "Unschedulable") in self.status.conditions

    def condition(self, kind: str) -> str | None:
        return _status_of(kind, self.status.conditions)
