"""The optional features of a RayCluster's spec."""

from typing import Annotated, Literal

from msgspec import field

from trimtab.model import Json, Part
from trimtab.model.schema import doc, immutable, keyed_by

PullPolicy = Annotated[str | None, doc("When to pull the image. The default is IfNotPresent.")]
ExtraEnv = Annotated[tuple[Json, ...], doc("Environment variables to add to the container.")]


class UpgradeStrategy(Part, frozen=True):
    """What happens to running pods when their template changes."""

    type: Annotated[
        Literal["Recreate", "None"] | None,
        doc("Recreate replaces every pod. None, the default, changes only pods that are made later."),
    ] = None


class AuthOptions(Part, frozen=True):
    """How Ray authenticates its clients and nodes."""

    mode: Annotated[
        Literal["token", "disabled"] | None,
        doc("token needs Ray 2.52. When unset, Ray's own default holds: token from 2.61, disabled before."),
    ] = None
    secret_name: Annotated[str, doc("A Secret whose auth_token key to use, instead of a generated one.")] = ""
    enable_k8s_token_auth: Annotated[
        bool, doc("Accept Kubernetes ServiceAccount tokens instead of a shared one. Needs Ray 2.55.")
    ] = field(default=False, name="enableK8sTokenAuth")


class AutoscalerOptions(Part, frozen=True):
    """Settings for the autoscaler that enableInTreeAutoscaling adds to the head pod."""

    version: Annotated[Literal["v1", "v2"] | None, doc("Which autoscaler. When unset, Ray chooses.")] = None
    idle_timeout_seconds: Annotated[int | None, doc("How long a worker may idle. The default is 60.")] = None
    upscaling_mode: Annotated[
        Literal["Default", "Aggressive", "Conservative"] | None,
        doc("Conservative limits the pending workers to the present size of the cluster."),
    ] = None
    image: Annotated[str | None, doc("The autoscaler's image. The default is the head's.")] = None
    image_pull_policy: PullPolicy = None
    resources: Annotated[Json | None, doc("Replaces the default of 500m CPU and 512Mi.")] = None
    security_context: Annotated[Json | None, doc("The container's security context.")] = None
    command: Annotated[tuple[str, ...], doc("Replaces the container's command.")] = ()
    args: Annotated[tuple[str, ...], doc("Replaces the container's arguments.")] = ()
    env: ExtraEnv = ()
    env_from: Annotated[tuple[Json, ...], doc("Sources of environment variables to add.")] = ()
    volume_mounts: Annotated[tuple[Json, ...], doc("Volumes of the head pod to mount as well.")] = ()


class RedisCredential(Part, frozen=True):
    """A credential, given as an environment variable's value would be."""

    value: Annotated[str, doc("The credential itself.")] = ""
    value_from: Annotated[Json | None, doc("Where to find it, such as a secretKeyRef.")] = None


class EmbeddedStorage(Part, frozen=True):
    """The volume of the rocksdb backend."""

    claim_name: Annotated[str, doc("An existing claim. Excludes size, storageClassName and accessModes.")] = (
        ""
    )
    size: Annotated[int | str | None, doc("The size of the claim to make. The default is 1Gi.")] = None
    storage_class_name: Annotated[str | None, doc("The storage class of the claim to make.")] = None
    access_modes: Annotated[tuple[str, ...], doc("Its access modes. The default is ReadWriteOnce.")] = ()
    sub_path: Annotated[str, doc("A folder of the volume to use instead of its root.")] = ""
    deletion_policy: Annotated[
        Literal["DeleteWithCluster", "Retain"], doc("Whether the claim goes with the cluster, as by default.")
    ] = "DeleteWithCluster"


class FaultToleranceOptions(Part, frozen=True):
    """Keeps the head's state outside its pod, so that workers and actors outlive a head."""

    backend: Annotated[
        Literal["redis", "rocksdb"],
        doc("Where the state lives. The default is redis.", **immutable("backend")),
    ] = "redis"
    redis_address: Annotated[str, doc("Redis, as host:port.")] = ""
    redis_username: RedisCredential | None = None
    redis_password: RedisCredential | None = None
    external_storage_namespace: Annotated[
        str, doc("The prefix of this cluster's keys in Redis. The default is the cluster's UID.")
    ] = ""
    storage: EmbeddedStorage | None = None


class CollectorOptions(Part, frozen=True):
    """The sidecar that saves each pod's logs and events."""

    image: Annotated[str, doc("The collector's image. Required.")] = ""
    image_pull_policy: PullPolicy = None
    resources: Annotated[Json | None, doc("Replaces the default requests and limits.")] = None
    env: ExtraEnv = ()


class HistoryServerOptions(Part, frozen=True):
    """Saves what Ray's history server needs to show a cluster after it has gone."""

    collector_options: CollectorOptions | None = None


class NetworkRules(Part, frozen=True):
    """Exceptions to the denial."""

    ingress_rules: Annotated[tuple[Json, ...], doc("NetworkPolicy ingress rules to add.")] = ()
    egress_rules: Annotated[tuple[Json, ...], doc("NetworkPolicy egress rules to add. DNS needs one.")] = ()


class GroupNetworkRules(NetworkRules, frozen=True, kw_only=True):
    """Exceptions for one worker group."""

    group_name: Annotated[str, doc("The group's name in workerGroupSpecs.")]


class NetworkPolicyOptions(Part, frozen=True):
    """Isolates the cluster with NetworkPolicies. Its own pods can always reach each other."""

    mode: Annotated[
        Literal["DenyAll", "DenyAllIngress", "DenyAllEgress"],
        doc("Which directions to deny.", default="DenyAll"),
    ] = "DenyAll"
    head: NetworkRules | None = None
    worker: NetworkRules | None = None
    worker_groups: Annotated[
        tuple[GroupNetworkRules, ...], doc("Replaces worker for the named groups.", **keyed_by("groupName"))
    ] = ()


class TlsOptions(Part, frozen=True):
    """Mutual TLS between Ray's processes."""

    enabled: Annotated[bool, doc("Issue certificates through cert-manager, and use them.")] = False


class IngressOptions(Part, frozen=True):
    """Settings for the Ingress that enableIngress makes."""

    host: Annotated[str, doc("The host name to serve. The default is any.")] = ""
    path: Annotated[str, doc("The path to serve. The default is /.")] = ""
    path_type: Annotated[
        Literal["Exact", "Prefix", "ImplementationSpecific"],
        doc("How the path matches. The default is Prefix."),
    ] = "Prefix"
    tls: Annotated[tuple[Json, ...], doc("The Ingress's TLS settings.")] = ()
