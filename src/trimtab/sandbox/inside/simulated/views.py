"""The operator's views of pods and nodes, with the few more fields that a scheduler reads."""

from trimtab.model import Part, Resource, core, pod


class Toleration(Part, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: core.Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class Node(core.Node, frozen=True):
    @property
    def readiness(self) -> str | None:
        return self._readiness.status if self._readiness else None


class PodSpec(pod.PodSpec, frozen=True):
    node_selector: dict[str, str] | None = None
    tolerations: tuple[Toleration, ...] = ()


class Pod(pod.Pod, frozen=True):
    spec: PodSpec = PodSpec()

    def status_of(self, condition: str) -> str | None:
        return found.status if (found := self.condition(condition)) else None

    @property
    def unschedulable(self) -> bool:
        found = self.condition("PodScheduled")
        return found is not None and (found.status, found.reason) == ("False", "Unschedulable")


NODE = Resource("v1", "Node", "nodes", Node, namespaced=False)
POD = Resource("v1", "Pod", "pods", Pod)
