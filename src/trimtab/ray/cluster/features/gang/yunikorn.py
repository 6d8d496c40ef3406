"""YuniKorn reads the whole gang from an annotation on whichever pod it sees first."""

import msgspec

from trimtab.model.meta import Json
from trimtab.ray.cluster.draft import PodDraft
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.features.gang.members import assign_scheduler, demand, is_gang
from trimtab.ray.cluster.spec import Cluster, Group

TASK_GROUPS, TASK_GROUP_NAME = "yunikorn.apache.org/task-groups", "yunikorn.apache.org/task-group-name"

_COPIED_LABELS = {"yunikorn.apache.org/app-id": "applicationId", "yunikorn.apache.org/queue": "queue"}
_PLACEMENT = ("nodeSelector", "affinity", "tolerations")


def shape(pod: PodDraft) -> None:
    assign_scheduler(pod, "yunikorn", _COPIED_LABELS)
    if is_gang(pod.cluster):
        given = pod.cluster.subject.metadata.annotations.get(TASK_GROUPS)
        pod.annotations[TASK_GROUPS] = given or task_groups(pod.cluster)
        pod.annotations[TASK_GROUP_NAME] = pod.group.name


def task_groups(cluster: Cluster, *others: Group) -> str:
    workers = (_task_group(group, group.spec.min_replicas * group.hosts) for group in cluster.workers)
    groups = [_task_group(cluster.head, 1), *workers, *(_task_group(each, 1) for each in others)]
    return msgspec.json.encode(groups).decode()


def _task_group(group: Group, pods: int) -> Json:
    spec = group.spec.template["spec"]
    placement = {name: spec[name] for name in _PLACEMENT if spec.get(name)}
    return {"minResource": demand([(group, 1)]), "name": group.name, **placement, "minMember": pods}


FEATURE = Feature(shape=shape)
