"""What the operator's config file adds to every Ray pod. A template's own values win."""

from copy import deepcopy

from trimtab.ray.cluster.draft import PodDraft


def add(pod: PodDraft) -> None:
    defaults = pod.cluster.settings.pod_defaults
    sidecars = defaults.head_sidecar_containers if pod.is_head else defaults.worker_sidecar_containers
    for present, extras in (
        (pod.spec["containers"], sidecars),
        (pod.ray.setdefault("env", []), defaults.default_container_envs),
    ):
        taken = {each.get("name") for each in present}
        present += (deepcopy(each) for each in extras if each.get("name") not in taken)
    pod.labels |= defaults.default_pod_labels | pod.labels
    pod.annotations |= defaults.default_pod_annotations | pod.annotations
