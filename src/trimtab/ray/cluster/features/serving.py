"""What the pods of a RayService's cluster have beyond the others."""

from trimtab.ray import labels
from trimtab.ray.cluster.draft import PodDraft, default_env
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.spec import Group

SERVE_PORT = 8000

# So that Serve goes on answering, instead of waiting, while the head is away.
_SHORT_TIMEOUTS = {
    "RAY_timeout_ms_task_wait_for_death_info": "0",
    "RAY_gcs_server_request_timeout_seconds": "5",
    "RAY_SERVE_KV_TIMEOUT_S": "5",
}


def shape(pod: PodDraft) -> None:
    if pod.cluster.origin == "RayService":
        # A worker's readiness probe checks its proxy. The head must be ready without one.
        pod.labels[labels.SERVE] = "false" if pod.is_head else "true"
        for name, value in _SHORT_TIMEOUTS.items():
            default_env(pod.ray, name, value)


def serve_port(group: Group) -> int:
    return next((port.container_port for port in group.ray.ports if port.name == "serve"), SERVE_PORT)


FEATURE = Feature(shape=shape)
