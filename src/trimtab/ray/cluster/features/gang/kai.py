"""KAI forms its own gangs from the pods' owner. It needs only their queue."""

from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.features.gang.members import assign_scheduler

QUEUE = "kai.scheduler/queue"


def shape(pod: PodDraft) -> None:
    assign_scheduler(pod, "kai-scheduler", {QUEUE: QUEUE})


FEATURE = Feature(shape=shape)
