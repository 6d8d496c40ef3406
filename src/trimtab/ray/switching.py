"""What a person should know before taking an object over from KubeRay, and before handing one back."""

import re
from collections.abc import Iterator

import msgspec

from trimtab.model import POD, Custom, InvalidSpec, Json, some
from trimtab.planning import Observed
from trimtab.planning.dependents import HASH, find
from trimtab.planning.status import read
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.job import RayJobStatus
from trimtab.ray.api.service import RayServiceStatus
from trimtab.ray.cluster import takeover
from trimtab.ray.cluster.annotations import DRAIN, pending_successors
from trimtab.ray.cluster.fault_tolerance.redis_store import STORAGE_NAMESPACE
from trimtab.ray.cluster.features import auth
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.cluster.validation import last_valid
from trimtab.ray.job.spec import Phase, phase_of
from trimtab.ray.service.context import STATE
from trimtab.ray.service.roles import Roles
from trimtab.ray.settings import Settings

OUR_RECORDS = (STATE.key, takeover.SPEC_AT_TAKE_OVER, takeover.CONSENT.key, last_valid.RECORD, HASH)

_KUBERAYS_CONDITIONS = {
    "RayCluster": (
        "HeadPodReady",
        "RayClusterProvisioned",
        "RayClusterSuspending",
        "RayClusterSuspended",
        "ReplicaFailure",
    ),
    "RayService": ("Ready", "UpgradeInProgress", "RollbackInProgress", "Suspending", "Suspended"),
}
_SHELL = re.compile(r"[$;&|<>`]")


def knows(kind: str, condition: str) -> bool:
    """Whether KubeRay maintains a condition. Any other would go on claiming what is no longer checked."""
    return condition in _KUBERAYS_CONDITIONS.get(kind, ())


def differences(kind: str, subject: Custom) -> Iterator[str]:
    """How Trimtab's defaults will treat the object differently from KubeRay."""
    spec = msgspec.json.decode(subject.spec) or {}
    if kind == "RayCluster" and _gets_a_token_by_default(subject):
        yield "Its Ray needs a token and it has no authOptions, so new pods get a generated one."
    ended = phase_of(subject) in (Phase.COMPLETE, Phase.FAILED)
    job = spec if kind == "RayJob" and not ended else spec.get("jobTemplate", {})
    has_submitter = job.get("submissionMode") in (None, "", "K8sJobMode", "SidecarMode")
    if has_submitter and _SHELL.search(job.get("entrypoint", "")):
        yield "Its entrypoint has shell syntax, which now runs on the head instead of in the submitter."
    if kind == "RayCronJob" and not spec.get("suspend") and not subject.stored_status():
        yield "It has never run. It will now, whether or not KubeRay's gate was on."
    if kind == "RayService" and _store_of(spec.get("rayClusterConfig", {}), subject)[0]:
        yield "Its next cluster gets a storage namespace of its own, instead of sharing this one."


def obstacles(kind: str, observed: Observed) -> Iterator[str]:
    """Why KubeRay could not take it back now without replacing pods or running a job again."""
    checks = {"RayCluster": _of_cluster, "RayJob": _of_job, "RayService": _of_service}
    yield from checks[kind](observed) if kind in checks else ()


def _gets_a_token_by_default(subject: Custom) -> bool:
    try:
        cluster = Cluster.read(subject, Settings())
    except InvalidSpec:
        return False
    return cluster.spec.auth_options is None and bool(auth.generated_secret(cluster))


def _of_cluster(observed: Observed) -> Iterator[str]:
    pods = observed.owned(POD)
    if names := [pod.name for pod in pods if pod.terminating or labels.node_type(pod) == labels.RETIRED_HEAD]:
        yield f"Pod {some(names)} has been replaced, and KubeRay would count it. Wait until it has gone."
    if names := [pod.name for pod in pods if DRAIN.key in pod.metadata.annotations]:
        yield f"Pod {some(names)} is being drained. Wait until it has gone."
    if names := [pod.name for pod in pending_successors(pods)]:
        yield (
            f"Pod {some(names)} is a successor, so KubeRay would find a worker too many, and might "
            "delete a busy one. Let Trimtab finish the move, or call it off by uncordoning the node."
        )
    if _gets_a_token_by_default(observed.subject):
        yield "KubeRay would give new pods no token. Set authOptions.mode to token in the manifest."


def _of_job(observed: Observed) -> Iterator[str]:
    status, spec = read(observed.subject, RayJobStatus), msgspec.json.decode(observed.subject.spec)
    phase, mode = status.job_deployment_status, spec.get("submissionMode")
    unsubmitted = phase == Phase.RUNNING and not status.job_status
    if unsubmitted or (phase == Phase.INITIALIZING and mode == "SidecarMode"):
        yield "It is about to be submitted, which KubeRay cannot finish for us. Wait until it runs."


def _of_service(observed: Observed) -> Iterator[str]:
    """KubeRay cannot read our hash, and so writes the service's cluster spec over that of its cluster."""
    subject = observed.subject
    roles = Roles.stored(read(subject, RayServiceStatus))
    wanted = msgspec.json.decode(subject.spec).get("rayClusterConfig", {})
    if roles.active.cluster and roles.pending.cluster:
        yield f"RayCluster {roles.pending.cluster} is on trial. Let the upgrade finish, or take it back."
    if cluster := find(observed, RAY_CLUSTER, roles.active.cluster):
        live = msgspec.json.decode(cluster.spec)
        fix = "KubeRay would undo that. Write it into spec.rayClusterConfig"
        token = live.get("authOptions", {}).get("secretName")
        if token != wanted.get("authOptions", {}).get("secretName"):
            yield f"Its cluster uses the kept token in Secret {token}. {fix}.authOptions.secretName."
        if _store_of(live, cluster)[1:] != _store_of(wanted, subject)[1:]:
            yield f"Its cluster has a store of its own. {fix}.gcsFaultToleranceOptions."
        specified = {each["groupName"]: each for each in wanted.get("workerGroupSpecs") or ()}
        for group in live.get("workerGroupSpecs") or ():
            theirs = specified.get(group["groupName"], {})
            if group.get("replicas", 0) > max(theirs.get("replicas", 0), theirs.get("minReplicas", 0)):
                yield f"Group {group['groupName']} has grown to {group['replicas']}. {fix}'s replicas."


def _store_of(spec: Json, owner: Custom) -> tuple[object, ...]:
    """Its storage namespace, and then the parts of its store that are in the spec."""
    options = spec.get("gcsFaultToleranceOptions") or {}
    named, folder = options.get("externalStorageNamespace"), options.get("storage", {}).get("subPath")
    return named or owner.metadata.annotations.get(STORAGE_NAMESPACE), named, folder
