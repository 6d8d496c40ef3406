"""The rocksdb backend: Ray keeps its state on a volume of the head."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from trimtab.model import Json, Part, Problem, Resource, View, quantity
from trimtab.model.template import Resources
from trimtab.model.validation import check_quantities
from trimtab.planning import Cause, Reason, Watch, text_state
from trimtab.planning.dependents import manifest
from trimtab.planning.plan import Create, Patch
from trimtab.ray import labels
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.api.options import EmbeddedStorage
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.draft import PodDraft, add_env
from trimtab.ray.cluster.fault_tolerance.redis_store import OPTIONS_PATH
from trimtab.ray.cluster.spec import Cluster

SUPPORTED_SINCE = (2, 57)
MISMATCH = "GcsStorageMismatch"
MADE_FOR = text_state(
    "trimtab/made-for", "PersistentVolumeClaim", "The UID of the one cluster that may own a retained claim."
)

_VOLUME, _FOLDER = "gcs-storage", "/data/gcs"
_VARIABLES = {"RAY_gcs_storage": "rocksdb", "RAY_gcs_storage_path": _FOLDER}
_ACCESS_MODES = ("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany")


class ClaimSpec(Part, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    resources: Resources = Resources()


class Claim(View, frozen=True):
    spec: ClaimSpec = ClaimSpec()


CLAIM = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", Claim)
WATCH = Watch(CLAIM, labels.CLUSTER, label_names_parent=True)


def in_use(cluster: Cluster) -> bool:
    options = cluster.spec.gcs_fault_tolerance_options
    return options is not None and options.backend == "rocksdb"


def connect(pod: PodDraft) -> None:
    for name, value in _VARIABLES.items():
        add_env(pod.ray, name, value)
    folder = _storage(pod.cluster).sub_path
    source = {"persistentVolumeClaim": {"claimName": _claim_name(pod.cluster)}}
    pod.mount(pod.ray, _VOLUME, _FOLDER, source, **({"subPath": folder} if folder else {}))


def prepare(ctx: ClusterContext) -> None:
    differences = [] if _storage(ctx.cluster).claim_name else list(_keep_claim(ctx))
    if (ctx.cluster.ray_version or SUPPORTED_SINCE) < SUPPORTED_SINCE:
        summary = "This Ray has no embedded store, so the cluster's state is lost with its head."
        ctx.report(MISMATCH, Cause(Reason.RAY_TOO_OLD, summary, "Use Ray 2.57.0 or later, or Redis."))
    elif differences:
        ctx.report(MISMATCH, differences[0])


def problems(cluster: Cluster) -> Iterator[Problem]:
    options, head = cluster.spec.gcs_fault_tolerance_options, cluster.head
    if options is None or options.backend != "rocksdb":
        return
    for_redis = {
        "redisAddress": options.redis_address,
        "redisUsername": options.redis_username,
        "redisPassword": options.redis_password,
        "externalStorageNamespace": options.external_storage_namespace,
    }
    for name, value in for_redis.items():
        if value:
            yield Problem(f"{OPTIONS_PATH}.{name}", "needs backend: redis")
    yield from _storage_problems(_storage(cluster), f"{OPTIONS_PATH}.storage")
    spec, ours = f"{head.path}.template.spec", "is set by the operator for backend: rocksdb"
    for name in filter(head.ray.variable, _VARIABLES):
        yield Problem(f"{spec}.containers[0].env.{name}", ours)
    if any(mount.name == _VOLUME or mount.mount_path == _FOLDER for mount in head.ray.volume_mounts):
        yield Problem(f"{spec}.containers[0].volumeMounts", f"{_VOLUME} at {_FOLDER} {ours}")
    if any(volume.name == _VOLUME for volume in head.template.spec.volumes):
        yield Problem(f"{spec}.volumes", f"{_VOLUME} {ours}")


def _storage_problems(storage: EmbeddedStorage, path: str) -> Iterator[Problem]:
    describes_one = storage.size is not None or storage.storage_class_name is not None or storage.access_modes
    if storage.claim_name and describes_one:
        complaint = "cannot be set together with size, storageClassName or accessModes"
        yield Problem(f"{path}.claimName", complaint)
    if storage.size is not None:
        yield from check_quantities({"size": storage.size}, path)
    if any(mode not in _ACCESS_MODES for mode in storage.access_modes):
        yield Problem(f"{path}.accessModes", f"must be among {', '.join(_ACCESS_MODES)}")
    if storage.sub_path.startswith("/") or ".." in storage.sub_path.split("/"):
        yield Problem(f"{path}.subPath", "must be a relative path with no ..")


def _storage(cluster: Cluster) -> EmbeddedStorage:
    options = cluster.spec.gcs_fault_tolerance_options
    return (options.storage if options else None) or EmbeddedStorage()


def _claim_name(cluster: Cluster) -> str:
    return _storage(cluster).claim_name or f"{cluster.name}-gcs-pvc"


def _keep_claim(ctx: ClusterContext) -> Iterator[Cause]:
    """Creates the claim and keeps its owners right. Yields the ways in which it differs from the spec."""
    cluster, name = ctx.cluster, _claim_name(ctx.cluster)
    claim = next((each for each in ctx.observed.related(CLAIM) if each.name == name), None)
    if claim is not None and claim.terminating:
        summary = f"PersistentVolumeClaim {name}, which holds the head's state, is being deleted."
        cause = Cause(Reason.STORAGE_BEING_DELETED, summary, "A new one is made once no pod uses it.")
        if any(map(ctx.inventory.is_alive, ctx.inventory.heads)):
            yield cause
        else:
            ctx.causes.append(cause)
            ctx.pods_must_wait = True
    elif claim is None or (claim.controller and not claim.is_owned_by(cluster.subject)):
        # It is not a `Dependent`, which would be found by its owner: a retained claim has none.
        metadata = {"labels": {labels.CLUSTER: cluster.name}, **_ownership(cluster, [])}
        body = manifest(CLAIM, name, RAY_CLUSTER, ctx.subject, {"metadata": metadata, "spec": _spec(cluster)})
        # If a claim of this name lacks our label or has another owner, this fails, which reports it.
        ctx.dependents.append(Create(resource=CLAIM, body=body, noun="PVC", why="it holds the head's state"))
    else:
        yield from _follow_policy(ctx, claim)
        yield from _differences(cluster, claim)


def _follow_policy(ctx: ClusterContext, claim: Claim) -> Iterator[Cause]:
    subject, retain = ctx.subject, _storage(ctx.cluster).deletion_policy == "Retain"
    owned = claim.is_owned_by(subject)
    if owned != retain:
        return
    if not owned and claim.metadata.annotations.get(MADE_FOR) != subject.uid:
        summary = f"PersistentVolumeClaim {claim.name} was retained earlier. It is used, and will stay."
        yield Cause(Reason.CLAIM_RETAINED_EARLIER, summary, "Set storage.deletionPolicy to Retain to say so.")
        return
    others = [each for each in claim.metadata.owner_references if each.uid != subject.uid]
    changes = {"metadata": _ownership(ctx.cluster, msgspec.to_builtins(others))}
    patch = Patch(resource=CLAIM, target=claim, changes=changes, noun="PVC", why="deletionPolicy changed")
    ctx.dependents.append(replace(patch, if_unchanged=True, blocking=False))


def _differences(cluster: Cluster, claim: Claim) -> Iterator[Cause]:
    wanted, actual = _spec(cluster), claim.spec
    sizes = wanted["resources"]["requests"]["storage"], actual.resources.requests.get("storage", 0)
    agreement = {
        "size": quantity.parse(sizes[0]) == quantity.parse(sizes[1]),
        "storageClassName": wanted.get("storageClassName") in (None, actual.storage_class_name),
        "accessModes": set(wanted["accessModes"]) == set(actual.access_modes),
    }
    if fields := [field for field, agrees in agreement.items() if not agrees]:
        summary = f"PersistentVolumeClaim {claim.name} differs from the spec in {' and '.join(fields)}."
        advice = "Edit the claim, or delete it to start with an empty store."
        yield Cause(Reason.CLAIM_DIFFERS, summary, advice, field=f"{OPTIONS_PATH}.storage.{fields[0]}")


def _ownership(cluster: Cluster, other_owners: list[Json]) -> Json:
    retain = _storage(cluster).deletion_policy == "Retain"
    # A claim outlasts a lost pod that uses it, and must not hold up the cluster's deletion that long.
    ours = [] if retain else [RAY_CLUSTER.owner_reference(cluster.subject) | {"blockOwnerDeletion": False}]
    return {"annotations": {MADE_FOR: cluster.subject.uid}, "ownerReferences": other_owners + ours}


def _spec(cluster: Cluster) -> Json:
    storage = _storage(cluster)
    return {
        "accessModes": list(storage.access_modes or ["ReadWriteOnce"]),
        "resources": {"requests": {"storage": "1Gi" if storage.size is None else storage.size}},
        **({} if storage.storage_class_name is None else {"storageClassName": storage.storage_class_name}),
    }
