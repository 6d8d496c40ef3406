"""Which head comes next.

The next head's name is a function of the cluster's UID and one annotation, so racing writers all ask
for the same name and the API server admits one. The annotation moves on only under a resourceVersion,
and only once the head that it names is known to be finished, so no name serves twice.
"""

from dataclasses import dataclass

from trimtab.model.digest import fingerprint, name_suffix
from trimtab.model.meta import View
from trimtab.model.pod import Pod
from trimtab.ray import labels, names


@dataclass(frozen=True, slots=True)
class Lineage:
    cluster: View
    generation: int = 0
    previous: str = ""
    """The name of the head that was replaced last."""

    @classmethod
    def of(cls, cluster: View) -> "Lineage":
        match cluster.metadata.annotations.get(labels.HEAD_LINEAGE, "").split("/"):
            # The seal makes an annotation that was copied from another cluster, or edited, count for nothing.
            case [generation, previous, seal] if seal == fingerprint(cluster.uid, generation, previous):
                return cls(cluster, int(generation), previous)
        return cls(cluster)

    def __str__(self) -> str:
        seal = fingerprint(self.cluster.uid, str(self.generation), self.previous)
        return f"{self.generation}/{self.previous}/{seal}"

    @property
    def head_name(self) -> str:
        suffix = name_suffix(self.cluster.uid, self.generation, self.previous)
        return names.pod(self.cluster.name, labels.HEAD, suffix)

    def has_superseded(self, head: Pod) -> bool:
        stamp = generation_of(head)
        return head.name == self.previous or (stamp is not None and stamp < self.generation)


def generation_of(pod: Pod) -> int | None:
    """None for a pod that another operator made."""
    stamp = pod.metadata.annotations.get(labels.HEAD_GENERATION, "")
    return int(stamp) if stamp.isdecimal() and len(stamp) < 10 else None
