"""KubeRay's metrics, under its names and labels, so that dashboards made for it keep working."""

from collections.abc import Iterator

from trimtab.model import Custom, seconds
from trimtab.planning import READY, Status
from trimtab.planning.kind import Gauge
from trimtab.planning.status import read
from trimtab.ray import labels
from trimtab.ray.api.cluster import PROVISIONED
from trimtab.ray.api.job import RayJobStatus


def of_cluster(cluster: Custom) -> Iterator[Gauge]:
    status, owner = read(cluster, Status), cluster.metadata.labels.get(labels.ORIGIN_KIND, "None")
    yield Gauge("kuberay_cluster_info", "1 for each RayCluster.", {"owner_kind": owner})
    yield _condition("kuberay_cluster_condition_provisioned", status, PROVISIONED)
    if (provisioned := status.condition(PROVISIONED)) and provisioned.status == "True":
        took = max(seconds(provisioned.last_transition_time) - cluster.created_at, 0)
        about = "From a RayCluster's creation until all its pods were ready."
        yield Gauge("kuberay_cluster_provisioned_duration_seconds", about, {}, took)


def of_job(job: Custom) -> Iterator[Gauge]:
    status = read(job, RayJobStatus)
    phase, about = status.job_deployment_status, "1 for a RayJob's present phase."
    yield Gauge("kuberay_job_info", "1 for each RayJob.", {})
    yield Gauge("kuberay_job_deployment_status", about, {"deployment_status": phase})
    if status.start_time and status.end_time:
        retries = status.failed - (phase == "Failed")
        took = seconds(status.end_time) - seconds(status.start_time)
        marks = {"job_deployment_status": phase, "retry_count": str(max(retries, 0))}
        yield Gauge("kuberay_job_execution_duration_seconds", "Of a RayJob's last attempt.", marks, took)


def of_service(service: Custom) -> Iterator[Gauge]:
    status = read(service, Status)
    yield Gauge("kuberay_service_info", "1 for each RayService.", {})
    yield _condition("kuberay_service_condition_ready", status, READY)
    yield _condition("kuberay_service_condition_upgrade_in_progress", status, "UpgradeInProgress")


def _condition(name: str, status: Status, type: str) -> Gauge:
    holds = str(status.holds(type)).lower()
    return Gauge(name, f"1, with whether {type} holds as a label.", {"condition": holds})
