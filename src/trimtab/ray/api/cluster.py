"""RayCluster: its spec, its status and its CRD."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import field

from trimtab.model import Custom, Json, Part, Resource
from trimtab.model.schema import TOLERATES_NULL, Column, defaulting, definition, doc, immutable
from trimtab.planning import READY, Reason, Status
from trimtab.ray.api.options import (
    AuthOptions,
    AutoscalerOptions,
    FaultToleranceOptions,
    HistoryServerOptions,
    IngressOptions,
    NetworkPolicyOptions,
    TlsOptions,
    UpgradeStrategy,
)

RAY_CLUSTER = Resource("ray.io/v1", "RayCluster", "rayclusters", Custom)
OUR_MANAGER = "ray.io/kuberay-operator"
MAX_INT32 = 2**31 - 1
PROVISIONED = "RayClusterProvisioned"
LAST_VALID_SPEC_READY = "LastValidSpecReady"
"""What Ready would say, while an invalid spec keeps that false."""

# KubeRay's CRDs fill these in, and its hash covers them. Without them, applying an unchanged manifest again
# would make a KubeRay that runs under our CRDs replace pods.
_TCP_IN_PODS = defaulting(
    "TCP", "spec.containers[].ports[].protocol", "spec.initContainers[].ports[].protocol"
)
_TCP_IN_SERVICES = defaulting("TCP", "spec.ports[].protocol")

ManagedBy = Annotated[
    Literal["ray.io/kuberay-operator", "kueue.x-k8s.io/multikueue"] | None,
    doc("The controller in charge. Trimtab leaves MultiKueue's objects alone.", **immutable("managedBy")),
]


class GroupSpec(Part, frozen=True, kw_only=True):
    template: Annotated[Json, doc("A pod template. Its first container runs Ray.", **_TCP_IN_PODS)]
    # A webhook written in Go (Kueue's, for one) adds a null here. A default would cure that too, but it
    # changes KubeRay's hash of the spec, and a KubeRay that still runs would then replace pods.
    ray_start_params: Annotated[
        dict[str, str], doc("Flags for `ray start`, without their dashes.", **TOLERATES_NULL)
    ] = {}
    resources: Annotated[
        dict[str, str], doc("The Ray resources of each pod, instead of those derived from its limits.")
    ] = {}
    labels: Annotated[dict[str, str], doc("Ray node labels, which are put on the pods too.")] = {}


class HeadGroupSpec(GroupSpec, frozen=True, kw_only=True):
    """The head pod and its Service."""

    service_type: Annotated[str, doc("The type of the head's Service. The default is a headless one.")] = ""
    head_service: Annotated[
        Json | None, doc("A Service to start from. Its selector is replaced.", **_TCP_IN_SERVICES)
    ] = None
    enable_ingress: Annotated[bool, doc("Expose the dashboard through an Ingress, or a Route.")] = False
    ingress_options: IngressOptions | None = None


class ScaleStrategy(Part, frozen=True):
    """Which workers to remove."""

    workers_to_delete: Annotated[
        tuple[str, ...], doc("Names of pods to delete. Lower replicas too, or they are replaced.")
    ] = ()


class WorkerGroupSpec(GroupSpec, frozen=True, kw_only=True):
    """A group of identical workers."""

    group_name: Annotated[str, doc("The group's name, unique in the cluster.")]
    replicas: Annotated[int, doc("How many to run, held within the two bounds.", default=0)] = 0
    min_replicas: Annotated[int, doc("The lower bound of replicas.", default=0)] = 0
    max_replicas: Annotated[int, doc("The upper bound of replicas.", default=MAX_INT32)] = MAX_INT32
    num_of_hosts: Annotated[int, doc("Pods per replica. They come and go together.", default=1)] = 1
    scale_strategy: ScaleStrategy = ScaleStrategy()
    suspend: Annotated[bool, doc("Remove this group's pods. Not with autoscaling.")] = False
    idle_timeout_seconds: Annotated[int | None, doc("This group's idle timeout. Needs autoscaler v2.")] = None
    priority: Annotated[int, doc("Autoscaler v2 prefers higher groups. Needs Ray 2.56.", default=0)] = 0


class RayClusterSpec(Part, frozen=True):
    """The cluster that you want."""

    head_group_spec: HeadGroupSpec
    worker_group_specs: Annotated[tuple[WorkerGroupSpec, ...], doc("The groups of workers.")] = ()
    ray_version: Annotated[str, doc("The version of Ray in the images.")] = ""
    suspend: Annotated[bool | None, doc("true removes every pod. Only an explicit false resumes.")] = None
    managed_by: ManagedBy = None
    enable_in_tree_autoscaling: Annotated[bool, doc("Run Ray's autoscaler, which owns replicas.")] = False
    head_service_annotations: Annotated[dict[str, str], doc("Annotations for the head's Service.")] = {}
    autoscaler_options: AutoscalerOptions | None = None
    upgrade_strategy: UpgradeStrategy | None = None
    auth_options: AuthOptions | None = None
    gcs_fault_tolerance_options: FaultToleranceOptions | None = None
    history_server_options: HistoryServerOptions | None = None
    network_policy: NetworkPolicyOptions | None = None
    tls_options: TlsOptions | None = None


class HeadInfo(Part, frozen=True):
    """Where the head is."""

    pod_name: Annotated[str, doc("The head pod's name.")] = ""
    pod_ip: Annotated[str, doc("The head pod's address.")] = field(default="", name="podIP")
    service_name: Annotated[str, doc("The name of the head's Service.")] = ""
    service_ip: Annotated[str, doc("The Service's address, or the pod's if it is headless.")] = field(
        default="", name="serviceIP"
    )


Total = Annotated[int | str, doc("The sum over all desired pods of requests, or else limits.")]


class RayClusterStatus(Status, frozen=True):
    """The cluster as it is."""

    state: Annotated[str, doc("ready from the first time that all pods were, until suspended.")] = ""
    reason: Annotated[str, doc("Unused: see the Ready condition.")] = ""
    state_transition_times: Annotated[dict[str, datetime], doc("When each state was last entered.")] = {}
    last_update_time: Annotated[datetime | None, doc("When this status last changed.", nullable=True)] = None
    head: HeadInfo = HeadInfo()
    endpoints: Annotated[dict[str, str], doc("The head Service's node ports, or else target ports.")] = {}
    desired_worker_replicas: Annotated[int, doc("How many worker pods there should be.")] = 0
    min_worker_replicas: Annotated[int, doc("The fewest worker pods that the bounds allow.")] = 0
    max_worker_replicas: Annotated[int, doc("The most worker pods that the bounds allow.")] = 0
    available_worker_replicas: Annotated[int, doc("How many worker pods are running.")] = 0
    ready_worker_replicas: Annotated[int, doc("How many worker pods are ready.")] = 0
    desired_cpu: Total = field(default=0, name="desiredCPU")
    desired_memory: Total = 0
    desired_gpu: Total = field(default=0, name="desiredGPU")
    desired_tpu: Total = field(default=0, name="desiredTPU")
    last_valid_spec: Annotated[str, doc("Compressed. It is used while the spec is invalid.")] = ""

    @property
    def readiness(self) -> str:
        """The type of the condition that says whether the pods do their job."""
        healed = self.reason_of(READY) == Reason.INVALID_SPEC and self.condition(LAST_VALID_SPEC_READY)
        return LAST_VALID_SPEC_READY if healed else READY

    def urgent_fields(self) -> object:
        """Clients wait for the state and for Ready, and the next head's name depends on this head's."""
        return self.head.pod_name, self.state, self.observed_generation, self.holds(self.readiness)


class RayCluster(Part, frozen=True):
    """A Ray cluster: one head pod and any number of groups of workers."""

    spec: RayClusterSpec | None = None
    status: RayClusterStatus | None = None


_COLUMNS = (
    Column("desired workers", ".status.desiredWorkerReplicas", "integer"),
    Column("available workers", ".status.availableWorkerReplicas", "integer"),
    Column("cpus", ".status.desiredCPU"),
    Column("memory", ".status.desiredMemory"),
    Column("gpus", ".status.desiredGPU"),
    Column("tpus", ".status.desiredTPU", wide=True),
    Column("status", ".status.state"),
    Column("age", ".metadata.creationTimestamp", "date"),
    Column("ready", '.status.conditions[?(@.type=="Ready")].status'),
    Column("reason", '.status.conditions[?(@.type=="Ready")].reason'),
    Column("head pod IP", ".status.head.podIP", wide=True),
    Column("head service IP", ".status.head.serviceIP", wide=True),
)


class _Managed(Part, frozen=True):
    managed_by: object = None


def is_ours(subject: Custom) -> bool:
    """Whether `spec.managedBy` leaves the object to us. For any of the kinds that have that field."""
    return msgspec.json.decode(subject.spec, type=_Managed).managed_by in (None, OUR_MANAGER)


def crd() -> Json:
    return definition(RAY_CLUSTER, RayCluster, _COLUMNS, formerly="v1alpha1")
