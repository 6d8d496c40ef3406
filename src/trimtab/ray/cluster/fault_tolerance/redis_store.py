"""The Redis backend: what a head needs to reach Redis, and the guard that it passes before Ray starts."""

import re
from collections.abc import Iterator
from importlib.resources import files

from trimtab.model import Json, Problem
from trimtab.planning import Annotation, text_state
from trimtab.ray.cluster.draft import PodDraft, add_env, default_env, from_field
from trimtab.ray.cluster.spec import Cluster

STORAGE_NAMESPACE = Annotation(
    "ray.io/external-storage-namespace",
    str,
    "",
    "RayCluster",
    "With `ray.io/ft-enabled`, the prefix of the cluster's keys in Redis. The default is its UID.",
).key
GUARDED = text_state(
    "trimtab/guarded", "Head pods", "It registers in Redis before Ray starts, so that it can be fenced."
)
PREDECESSORS = text_state("trimtab/predecessors", "Head pods", "The earlier heads that it must fence first.")

OPTIONS_PATH = "spec.gcsFaultToleranceOptions"
PROGRAM = (files(__package__) / "programs" / "fence.py").read_text()

_ADDRESS, _USERNAME, _PASSWORD = "RAY_REDIS_ADDRESS", "REDIS_USERNAME", "REDIS_PASSWORD"
_PROGRAM_VARIABLE = "TRIMTAB_FENCE"
_RUN_PROGRAM = f'-c "${_PROGRAM_VARIABLE}"'
_FOLDER = "/var/run/trimtab"
_ADDRESS_FORM = re.compile(r"(rediss?://)?[^\s/@]+:\d{1,5}")


def in_use(cluster: Cluster) -> bool:
    options = cluster.spec.gcs_fault_tolerance_options
    return cluster.fault_tolerant and (options is None or options.backend == "redis")


def storage_namespace(cluster: Cluster) -> str:
    options, annotations = cluster.spec.gcs_fault_tolerance_options, cluster.subject.metadata.annotations
    chosen = options.external_storage_namespace if options else annotations.get(STORAGE_NAMESPACE)
    return chosen or cluster.subject.uid


def why_unguarded(cluster: Cluster) -> str:
    """Why the next head cannot run the guard. Empty if it can, and so can both fence and be fenced."""
    head = cluster.head
    if head.template.spec.host_network:
        return "a head on the host's network has no address of its own"
    calls_guard = any(f"{_RUN_PROGRAM} guard" in word for word in (*head.ray.command, *head.ray.args))
    if cluster.has_own_command(head) and not calls_guard:
        return "the head's own command does not run the guard"
    return ""


def connect(pod: PodDraft) -> None:
    namespace = pod.annotations[STORAGE_NAMESPACE] = storage_namespace(pod.cluster)
    default_env(pod.ray, "RAY_external_storage_namespace", namespace)
    options = pod.cluster.spec.gcs_fault_tolerance_options
    if options is None:
        # A value with a dollar sign is a shell expansion, which may refer to this very variable.
        if (password := pod.params.get("redis-password")) and "$" not in password:
            default_env(pod.ray, _PASSWORD, password)
        return
    if options.redis_address:
        add_env(pod.ray, _ADDRESS, options.redis_address)
    for flag, variable, credential in (
        ("redis-username", _USERNAME, options.redis_username),
        ("redis-password", _PASSWORD, options.redis_password),
    ):
        if credential is not None:
            add_env(pod.ray, variable, credential.value_from or credential.value)
            pod.params[flag] = f'"${variable}"'


def add_guard(pod: PodDraft) -> None:
    """Runs the guard in the Ray container itself: init containers do not run again when that restarts."""
    pod.annotations |= {GUARDED: "true", PREDECESSORS: ""}
    # A file follows the annotation, so that a guard that waits can be released.
    item: Json = {"path": "predecessors", **from_field(f"metadata.annotations['{PREDECESSORS}']")}
    pod.mount(pod.ray, "trimtab-fence", _FOLDER, {"downwardAPI": {"items": [item]}}, readOnly=True)
    add_env(pod.ray, "TRIMTAB_PREDECESSORS", f"{_FOLDER}/predecessors")
    add_env(pod.ray, "TRIMTAB_POD_UID", from_field("metadata.uid"))
    pod.before_ray.append(f"python3 {add_program(pod, 'guard')} || exit 1")


def add_program(pod: PodDraft, task: str) -> str:
    """Stores the program in the pod, and returns Python's arguments, with the flags of `ray start`."""
    add_env(pod.ray, _PROGRAM_VARIABLE, PROGRAM)
    written = pod.group.spec.ray_start_params
    flags = (f"--{flag}={written[flag]}" for flag in ("address", "redis-password") if written.get(flag))
    return " ".join([_RUN_PROGRAM, task, *flags])


def problems(cluster: Cluster) -> Iterator[Problem]:
    """Checks the Redis settings of any cluster, since several of them turn Redis on without saying so."""
    head, options = cluster.head, cluster.spec.gcs_fault_tolerance_options
    env, params = f"{head.path}.template.spec.containers[0].env", f"{head.path}.rayStartParams"
    by_hand = [
        (head.ray.variable(_USERNAME), f"{env}.{_USERNAME}", "redisUsername"),
        (head.spec.ray_start_params.get("redis-username"), f"{params}.redis-username", "redisUsername"),
    ]
    if options is not None or not cluster.fault_tolerant:
        by_hand.append((head.ray.variable(_ADDRESS), f"{env}.{_ADDRESS}", "redisAddress"))
    if options is not None:
        namespace = cluster.subject.metadata.annotations.get(STORAGE_NAMESPACE)
        by_hand += [
            (head.ray.variable(_PASSWORD), f"{env}.{_PASSWORD}", "redisPassword"),
            (head.spec.ray_start_params.get("redis-password"), f"{params}.redis-password", "redisPassword"),
            (namespace, f"metadata.annotations.{STORAGE_NAMESPACE}", "externalStorageNamespace"),
        ]
    for given, field, ours in by_hand:
        if given:
            yield Problem(field, f"use {OPTIONS_PATH}.{ours} instead")
    if options is None or options.backend != "redis":
        return
    if options.storage is not None:
        yield Problem(f"{OPTIONS_PATH}.storage", "needs backend: rocksdb")
    if not _names_a_server(cluster, options.redis_address):
        yield Problem(f"{OPTIONS_PATH}.redisAddress", "must be host:port, or rediss://host:port for TLS")
    for name, each in (("redisUsername", options.redis_username), ("redisPassword", options.redis_password)):
        if each is not None and each.value and each.value_from:
            yield Problem(f"{OPTIONS_PATH}.{name}", "takes value or valueFrom, not both")


def _names_a_server(cluster: Cluster, address: str) -> bool:
    if not address:
        return bool(cluster.head.ray.env_from or cluster.head.spec.ray_start_params.get("address"))
    # Kubernetes puts other variables in the place of $(NAME).
    return "$(" in address or _ADDRESS_FORM.fullmatch(address.split(",")[0]) is not None
