"""What a person should know before taking an object over from KubeRay, and before handing one back."""

import re
from collections.abc import Iterator

import msgspec

from trimtab.model.core import Custom
from trimtab.model.meta import Json
from trimtab.model.pod import POD
from trimtab.model.text import some
from trimtab.model.validation import InvalidSpec
from trimtab.planning.dependents import HASH
from trimtab.planning.observed import Observed
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster import takeover
from trimtab.ray.cluster.annotations import DRAIN
from trimtab.ray.cluster.fault_tolerance.redis_store import STORAGE_NAMESPACE
from trimtab.ray.cluster.features import auth
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.job.spec import Phase, phase_in
from trimtab.ray.service import state
from trimtab.ray.service.roles import Roles
from trimtab.ray.settings import Settings

OUR_RECORDS = (state.ANNOTATION, takeover.SPEC_AT_TAKE_OVER, takeover.CONSENT.key, HASH)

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
    """KubeRay would never update any other, so ours would go on claiming what is no longer checked."""
    return condition in _KUBERAYS_CONDITIONS.get(kind, ())


def differences(kind: str, subject: Custom) -> Iterator[str]:
    """How our defaults will treat it otherwise, later on."""
    spec = msgspec.json.decode(subject.spec) or {}
    if kind == "RayCluster" and _has_a_token_unasked(subject):
        yield "Its Ray needs a token and it has no authOptions, so new pods get a generated one."
    ended = phase_in(subject.stored_status()) in (Phase.COMPLETE, Phase.FAILED)
    job = (
        spec.get("jobTemplate", {})
        if kind == "RayCronJob"
        else spec
        if kind == "RayJob" and not ended
        else {}
    )
    if job.get("submissionMode") in (None, "", "K8sJobMode", "SidecarMode") and _SHELL.search(
        job.get("entrypoint", "")
    ):
        yield "Its entrypoint has shell syntax, which now runs on the head instead of in the submitter."
    if kind == "RayCronJob" and not spec.get("suspend") and not subject.stored_status():
        yield "It has never run. It will now, whether or not KubeRay's gate was on."
    if kind == "RayService" and _store_of(spec.get("rayClusterConfig", {}), subject)[0]:
        yield "Its next cluster gets a storage namespace of its own, instead of sharing this one."


def obstacles(kind: str, observed: Observed) -> Iterator[str]:
    """Why KubeRay could not take it back now without replacing pods or running a job again."""
    checks = {"RayCluster": _of_cluster, "RayJob": _of_job, "RayService": _of_service}
    yield from checks[kind](observed) if kind in checks else ()


def _has_a_token_unasked(subject: Custom) -> bool:
    try:
        cluster = Cluster.read(subject, Settings())
    except InvalidSpec:
        return False
    return cluster.spec.auth_options is None and bool(auth.generated_secret(cluster))


def _of_cluster(observed: Observed) -> Iterator[str]:
    pods = observed.owned(POD)
    retired = (
        pod
        for pod in pods
        if pod.terminating or pod.metadata.labels.get(labels.NODE_TYPE) == labels.RETIRED_HEAD
    )
    if names := [pod.name for pod in retired]:
        yield f"Pod {some(names)} has been replaced, and KubeRay would count it. Wait until it has gone."
    if names := [pod.name for pod in pods if DRAIN.key in pod.metadata.annotations]:
        yield f"Pod {some(names)} is being drained. Wait until it has gone."
    if _has_a_token_unasked(observed.subject):
        yield "KubeRay would give new pods no token. Set authOptions.mode to token in the manifest."


def _of_job(observed: Observed) -> Iterator[str]:
    subject = observed.subject
    phase, mode = phase_in(subject.stored_status()), msgspec.json.decode(subject.spec).get("submissionMode")
    unsubmitted = phase == Phase.RUNNING and not subject.stored_status().get("jobStatus")
    if unsubmitted or (phase == Phase.INITIALIZING and mode == "SidecarMode"):
        yield "It is about to be submitted, which KubeRay cannot finish for us. Wait until it runs."


def _of_service(observed: Observed) -> Iterator[str]:
    """KubeRay cannot read our hash, and so writes the service's cluster spec over that of its cluster."""
    subject = observed.subject
    roles, wanted = (
        Roles.stored(subject.stored_status()),
        msgspec.json.decode(subject.spec).get("rayClusterConfig", {}),
    )
    if roles.active.cluster and roles.pending.cluster:
        yield f"RayCluster {roles.pending.cluster} is on trial. Let the upgrade finish, or take it back."
    for cluster in observed.owned(RAY_CLUSTER):
        if cluster.name != roles.active.cluster:
            continue
        live, fix = (
            msgspec.json.decode(cluster.spec),
            "KubeRay would undo that. Write it into spec.rayClusterConfig",
        )
        token = live.get("authOptions", {}).get("secretName")
        if token != wanted.get("authOptions", {}).get("secretName"):
            yield f"Its cluster uses the kept token in Secret {token}. {fix}.authOptions.secretName."
        if _store_of(live, cluster)[1:] != _store_of(wanted, subject)[1:]:
            yield f"Its cluster has a store of its own. {fix}.gcsFaultToleranceOptions."
        asked = {each["groupName"]: each for each in wanted.get("workerGroupSpecs") or ()}
        for group in live.get("workerGroupSpecs") or ():
            theirs = asked.get(group["groupName"], {})
            if group.get("replicas", 0) > max(theirs.get("replicas", 0), theirs.get("minReplicas", 0)):
                yield f"Group {group['groupName']} has grown to {group['replicas']}. {fix}'s replicas."


def _store_of(spec: Json, owner: Custom) -> tuple[object, ...]:
    """Its storage namespace, and then the parts of its store that are in the spec."""
    options = spec.get("gcsFaultToleranceOptions") or {}
    named = options.get("externalStorageNamespace")
    return (
        named or owner.metadata.annotations.get(STORAGE_NAMESPACE),
        named,
        options.get("storage", {}).get("subPath"),
    )
