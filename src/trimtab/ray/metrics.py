"""KubeRay's metrics, under its names and labels, so that dashboards made for it keep working."""

from collections.abc import Iterator

from trimtab.model.core import Custom
from trimtab.model.meta import Json, moment
from trimtab.planning import conditions
from trimtab.planning.kind import Gauge
from trimtab.planning.status import READY
from trimtab.ray import labels

_PROVISIONED = "RayClusterProvisioned"


def of_cluster(cluster: Custom) -> Iterator[Gauge]:
    status, owner = cluster.stored_status(), cluster.metadata.labels.get(labels.ORIGIN_KIND, "None")
    yield Gauge("kuberay_cluster_info", "1 for each RayCluster.", {"owner_kind": owner})
    yield _condition("kuberay_cluster_condition_provisioned", status, _PROVISIONED)
    if conditions.holds(status, _PROVISIONED):
        at = moment((conditions.find(status, _PROVISIONED) or {}).get("lastTransitionTime")) or 0
        about = "From a RayCluster's creation until all its pods were ready."
        yield Gauge(
            "kuberay_cluster_provisioned_duration_seconds", about, {}, max(at - cluster.created_at, 0)
        )


def of_job(job: Custom) -> Iterator[Gauge]:
    status = job.stored_status()
    phase = status.get("jobDeploymentStatus", "")
    yield Gauge("kuberay_job_info", "1 for each RayJob.", {})
    yield Gauge(
        "kuberay_job_deployment_status", "1 for a RayJob's present phase.", {"deployment_status": phase}
    )
    began, ended = moment(status.get("startTime")), moment(status.get("endTime"))
    if began and ended:
        retries = status.get("failed", 0) - (phase == "Failed")
        marks = {"job_deployment_status": phase, "retry_count": str(max(retries, 0))}
        yield Gauge(
            "kuberay_job_execution_duration_seconds", "Of a RayJob's last attempt.", marks, ended - began
        )


def of_service(service: Custom) -> Iterator[Gauge]:
    status = service.stored_status()
    yield Gauge("kuberay_service_info", "1 for each RayService.", {})
    yield _condition("kuberay_service_condition_ready", status, READY)
    yield _condition("kuberay_service_condition_upgrade_in_progress", status, "UpgradeInProgress")


def _condition(name: str, status: Json, type: str) -> Gauge:
    return Gauge(
        name,
        f"1, with whether {type} holds as a label.",
        {"condition": str(conditions.holds(status, type)).lower()},
    )
