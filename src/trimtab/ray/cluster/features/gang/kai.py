"""KAI forms its own gangs from the pods' owner. It needs only their queue."""

from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.features.gang.members import hand_over

QUEUE = "kai.scheduler/queue"


def shape(pod: PodDraft) -> None:
    hand_over(pod, "kai-scheduler", {QUEUE: QUEUE})


FEATURE = Feature(shape=shape)
