"""Names the next head.

The next head's name is a function of the cluster's UID and one annotation, so racing writers all create
the same name and the API server admits one. The annotation moves on only under a resourceVersion,
and only once the head that it names is known to be finished, so no name serves twice.
"""

from dataclasses import dataclass

from trimtab.model.digest import name_suffix
from trimtab.model.meta import View
from trimtab.model.pod import Pod
from trimtab.planning.annotations import SEAL_AT_END, Annotation
from trimtab.ray import labels, names
from trimtab.ray.cluster.pods.stamps import generation_of


def _parse(text: str) -> tuple[int, str]:
    generation, previous = text.split("/")
    return int(generation), previous


HEAD_LINEAGE = Annotation(
    "trimtab/head-lineage",
    _parse,
    (0, ""),
    "RayCluster",
    "How many heads the cluster has replaced, and the last of them. The next head's name follows from it.",
    lambda lineage: "{}/{}".format(*lineage),
    SEAL_AT_END,
)


@dataclass(frozen=True, slots=True)
class Lineage:
    cluster: View
    generation: int = 0
    previous: str = ""
    """The name of the head that was replaced last."""

    @classmethod
    def of(cls, cluster: View) -> "Lineage":
        return cls(cluster, *HEAD_LINEAGE.read(cluster))

    @property
    def head_name(self) -> str:
        suffix = name_suffix(self.cluster.uid, self.generation, self.previous)
        return names.pod(self.cluster.name, labels.HEAD, suffix)

    def has_superseded(self, head: Pod) -> bool:
        stamp = generation_of(head)
        return head.name == self.previous or (stamp is not None and stamp < self.generation)
