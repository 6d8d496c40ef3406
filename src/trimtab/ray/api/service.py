"""RayService: its spec, its status and its CRD."""

from datetime import datetime
from typing import Annotated, Literal

from trimtab.model import Custom, Json, Part, Resource
from trimtab.model.schema import Column, definition, doc
from trimtab.planning import READY, Status
from trimtab.ray.api.cluster import ManagedBy, RayClusterSpec, RayClusterStatus

RAY_SERVICE = Resource("ray.io/v1", "RayService", "rayservices", Custom)

Strategy = Literal["NewCluster", "NewClusterWithIncrementalUpgrade", "None"]


class ClusterUpgradeOptions(Part, frozen=True):
    """The pace of an incremental upgrade."""

    step_size_percent: Annotated[int, doc("How much of the traffic moves at a time.")]
    interval_seconds: Annotated[int, doc("How long to wait between two such moves.")]
    gateway_class_name: Annotated[str, doc("The class of the Gateway that splits the traffic.")]
    max_surge_percent: Annotated[int, doc("How much capacity is added at a time.", default=100)] = 100


class ServiceUpgradeStrategy(Part, frozen=True):
    """What a change of rayClusterConfig does."""

    type: Annotated[Strategy | None, doc("The default is NewCluster.")] = None
    cluster_upgrade_options: ClusterUpgradeOptions | None = None


class RayServiceSpec(Part, frozen=True):
    """The service that you want."""

    ray_cluster_config: RayClusterSpec
    serve_config_v2: Annotated[str, doc("Ray Serve's config, as YAML. An edit is applied in place.")] = ""
    serve_service: Annotated[Json | None, doc("A Service to start from. Its selector is replaced.")] = None
    exclude_head_pod_from_serve_svc: Annotated[bool, doc("Keep requests off the head.")] = False
    upgrade_strategy: ServiceUpgradeStrategy | None = None
    ray_cluster_deletion_delay_seconds: Annotated[
        int, doc("How long a replaced cluster stays. The default is 60.", minimum=0)
    ] = 60
    suspend: Annotated[bool, doc("Delete the clusters and the Services.")] = False
    managed_by: ManagedBy = None
    service_unhealthy_second_threshold: Annotated[int | None, doc("Has no effect.")] = None
    deployment_unhealthy_second_threshold: Annotated[int | None, doc("Has no effect.")] = None


class DeploymentStatus(Part, frozen=True):
    """One deployment, as Ray reports it."""

    status: Annotated[str, doc("Such as HEALTHY.")] = ""
    message: Annotated[str, doc("Ray's explanation of that status.")] = ""


class ApplicationStatus(Part, frozen=True):
    """One application, as Ray reports it."""

    status: Annotated[str, doc("Such as RUNNING.")] = ""
    message: Annotated[str, doc("Ray's explanation of that status.")] = ""
    serve_deployment_statuses: Annotated[dict[str, DeploymentStatus], doc("By name.")] = {}


class ClusterServiceStatus(Part, frozen=True):
    """One cluster, and what it serves."""

    ray_cluster_name: Annotated[str, doc("The cluster's name.")] = ""
    ray_cluster_status: RayClusterStatus = RayClusterStatus()
    application_statuses: Annotated[dict[str, ApplicationStatus], doc("By name.")] = {}
    target_capacity: Annotated[int | None, doc("Its share of replicas in an incremental upgrade.")] = None
    traffic_routed_percent: Annotated[int | None, doc("Its share of the traffic, likewise.")] = None
    last_traffic_migrated_time: Annotated[datetime | None, doc("When that last changed.")] = None


class RayServiceStatus(Status, frozen=True):
    """The service as it is."""

    service_status: Annotated[str, doc("Running while Ready holds, and otherwise empty.")] = ""
    num_serve_endpoints: Annotated[int | None, doc("How many pods take requests.")] = None
    active_service_status: ClusterServiceStatus = ClusterServiceStatus()
    pending_service_status: ClusterServiceStatus = ClusterServiceStatus()
    last_update_time: Annotated[datetime | None, doc("When this status last changed.")] = None

    def urgent_fields(self) -> object:
        return self.reason_of(READY)


class RayService(Part, frozen=True):
    """Ray Serve applications, on a cluster that is replaced without downtime."""

    spec: RayServiceSpec | None = None
    status: RayServiceStatus | None = None


_COLUMNS = (
    Column("service status", ".status.serviceStatus"),
    Column("num serve endpoints", ".status.numServeEndpoints"),
    Column("reason", '.status.conditions[?(@.type=="UpToDate")].reason'),
    Column("age", ".metadata.creationTimestamp", "date"),
)


def crd() -> Json:
    return definition(RAY_SERVICE, RayService, _COLUMNS, formerly="v1alpha1")
