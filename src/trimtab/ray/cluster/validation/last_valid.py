"""A cluster's last valid spec, from which it is healed while an edit has made its spec invalid.

The record is kept on the RayCluster itself, so nobody can read or change it who has no right to that object.
Its place is the status, where it costs no write of its own. Under a CRD that drops it, it is an annotation.
"""

import base64
import zlib
from dataclasses import replace

import msgspec
from msgspec import Raw, structs

from trimtab.model import Custom, InvalidSpec, Json, Part, fingerprint
from trimtab.model.validation import without_nulls
from trimtab.planning import text_state
from trimtab.planning.plan import annotate
from trimtab.planning.status import read
from trimtab.ray.api.cluster import MAX_INT32, RAY_CLUSTER, RayClusterStatus
from trimtab.ray.cluster import updates
from trimtab.ray.cluster.annotations import FT_ENABLED, OVERWRITE_COMMAND, ROLLING
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.fault_tolerance import redis_cleanup, redis_store
from trimtab.ray.cluster.spec import Cluster, lasting_part
from trimtab.ray.cluster.validation import read_valid
from trimtab.ray.settings import Settings

RECORD = text_state(
    "trimtab/last-valid-spec",
    "RayCluster",
    "The last valid spec, compressed, if the status does not have it.",
)
RETRY_KEY = "last-valid-spec"

MAX_SPEC_BYTES = 4 * 1024 * 1024
MAX_OBJECT_BYTES = 1024 * 1024
"""etcd takes 1.5 MiB, and the rest of the status needs room too."""
MAX_ANNOTATIONS_BYTES = 256 * 1024
SPARE_ANNOTATION_BYTES = 32 * 1024
"""For our other records, and for the user's next edit."""

_PART_OF_THE_SPEC = (
    FT_ENABLED.key,
    OVERWRITE_COMMAND.key,
    redis_store.STORAGE_NAMESPACE,
    redis_cleanup.TIMEOUT.key,
)
"""Upstream's annotations that shape pods, or can make a cluster invalid."""


class _Record(Part, frozen=True):
    spec: Json
    annotations: dict[str, str]


def read_or_restore(subject: Custom, settings: Settings) -> Cluster:
    """The cluster by its spec, or else by its last valid one. Raises InvalidSpec if it never had one."""
    try:
        return read_valid(subject, settings)
    except InvalidSpec as error:
        if (restored := _restore(subject, settings)) is None:
            raise
        return replace(restored, invalid_edit=error)


def before_edit(cluster: Cluster) -> Cluster | None:
    """The cluster by its record, if its spec has been edited since that was written."""
    text = _stored_text(cluster.subject, cluster.status)
    if not text or text.startswith(_digest(cluster)):
        return None
    return _restore(cluster.subject, cluster.settings)


def read_for_head(subject: Custom, settings: Settings) -> Cluster:
    """Like `read_or_restore`, for code that makes no dry run. A head's edit counts once it is on record."""
    cluster = read_or_restore(subject, settings)
    earlier = None if cluster.invalid_edit else before_edit(cluster)
    return earlier if earlier and earlier.head.fingerprint != cluster.head.fingerprint else cluster


def keep(ctx: ClusterContext) -> str:
    """Brings the record up to date. Returns what the status should hold of it."""
    cluster, stored = ctx.cluster, ctx.cluster.status
    if cluster.invalid_edit or cluster.unaccepted_edit:
        return stored.last_valid_spec
    annotated = ctx.subject.metadata.annotations.get(RECORD, "")
    # Only a pass over a valid spec writes this condition. The record went with it, unless the CRD dropped it.
    is_dropped = bool(annotated) or stored.condition(updates.UP_TO_DATE) is not None
    digest = _digest(cluster)
    if refusal := ctx.observed.backoffs.get(RETRY_KEY):  # It has had its event, and harms no pod.
        ctx.causes = [each for each in ctx.causes if each != refusal.cause]
    if stored.last_valid_spec or not is_dropped:
        is_current = stored.last_valid_spec.startswith(digest)
        return stored.last_valid_spec if is_current else _encode(cluster, _room_in_status(ctx.subject))
    # Two patches of one version would conflict, and the other is the more urgent.
    if not annotated.startswith(digest) and not ctx.intent:
        record = {RECORD: _encode(cluster, _room_in_annotations(ctx.subject))}
        patch = annotate(RAY_CLUSTER, ctx.subject, record, why="")
        ctx.intent.append(replace(patch, retry_key=RETRY_KEY, blocking=False))
    return ""


def spare_unknown_groups(ctx: ClusterContext) -> None:
    """Leaves alone the workers of a group that the record lacks, or that an unaccepted edit has dropped."""
    if ctx.cluster.invalid_edit or ctx.cluster.unaccepted_edit:
        for name in ctx.inventory.workers.keys() - {group.name for group in ctx.cluster.workers}:
            del ctx.inventory.workers[name]


def _digest(cluster: Cluster) -> str:
    """Says which spec a record is of. It covers the UID, so a record in a copied manifest is ignored."""
    return fingerprint(cluster.subject.uid, cluster.lasting_digest, _upstream_annotations(cluster.subject))


def _upstream_annotations(subject: Custom) -> dict[str, str]:
    present = subject.metadata.annotations
    return {key: present[key] for key in _PART_OF_THE_SPEC if key in present}


def _encode(cluster: Cluster, room: int) -> str:
    """The stored text. With no room for the spec it is the digest alone, which displaces an older record."""
    spec = lasting_part(without_nulls(msgspec.json.decode(cluster.subject.spec)))
    plain = msgspec.json.encode(_Record(spec, _upstream_annotations(cluster.subject)), order="sorted")
    packed = base64.b64encode(zlib.compress(plain)).decode()
    return f"{_digest(cluster)} {packed}" if len(packed) <= room else _digest(cluster)


def _room_in_status(subject: Custom) -> int:
    return MAX_OBJECT_BYTES - MAX_ANNOTATIONS_BYTES - len(subject.spec)


def _room_in_annotations(subject: Custom) -> int:
    """Leaves room for the copy of the spec that `kubectl apply` keeps there, or the next apply would fail."""
    others = (each for each in subject.metadata.annotations.items() if each[0] != RECORD)
    used = sum(len(key) + len(text.encode()) for key, text in others)
    applied = len(subject.spec) + used if len(subject.spec) < MAX_ANNOTATIONS_BYTES else 0
    return MAX_ANNOTATIONS_BYTES - SPARE_ANNOTATION_BYTES - used - applied


def _stored_text(subject: Custom, status: RayClusterStatus) -> str:
    return status.last_valid_spec or subject.metadata.annotations.get(RECORD, "")


def _restore(subject: Custom, settings: Settings) -> Cluster | None:
    present = subject.metadata.annotations
    digest, _, packed = _stored_text(subject, read(subject, RayClusterStatus)).partition(" ")
    # Without its strategy, no pod is replaced for differing from a spec that the user has moved on from.
    others = {key: each for key, each in present.items() if key not in (*_PART_OF_THE_SPEC, ROLLING.key)}

    def read_as(spec: Json, annotations: dict[str, str]) -> Cluster:
        metadata = structs.replace(subject.metadata, annotations=others | annotations)
        return read_valid(Custom(metadata, Raw(msgspec.json.encode(spec)), subject.status), settings)

    try:
        plain = zlib.decompressobj().decompress(base64.b64decode(packed), MAX_SPEC_BYTES)
        record = msgspec.json.decode(plain, type=_Record)
        if _digest(read_as(record.spec, record.annotations)) != digest:
            return None
        return read_as(_with_orders(record.spec, subject), record.annotations)
    except (InvalidSpec, ValueError, zlib.error, msgspec.DecodeError, RecursionError):
        return None


def _with_orders(spec: Json, subject: Custom) -> Json:
    """Adds what is still obeyed of the invalid spec: a suspension, and what Ray's autoscaler has decided.

    A resumption waits: nothing runs that needs healing, and Kueue edits the templates as it resumes.
    """
    edited = _fields(msgspec.json.decode(subject.spec))
    listed = edited.get("workerGroupSpecs")
    candidates = [_fields(each) for each in listed] if isinstance(listed, list) else []
    # Of two groups with one name, the autoscaler edits the first.
    by_name = {str(each.get("groupName")): each for each in reversed(candidates)}
    autoscaled = bool(spec.get("enableInTreeAutoscaling"))
    groups = [
        group | _orders_for(group, by_name.get(group["groupName"], {}), autoscaled)
        for group in spec.get("workerGroupSpecs", ())
    ]
    return spec | {"workerGroupSpecs": groups, "suspend": True if edited.get("suspend") is True else None}


def _orders_for(group: Json, edited: Json, autoscaled: bool) -> Json:
    named = _fields(edited.get("scaleStrategy")).get("workersToDelete")
    names = [each for each in named if isinstance(each, str)] if isinstance(named, list) else []
    orders: Json = {"scaleStrategy": {"workersToDelete": names}}
    if autoscaled and _is_count(edited.get("replicas")):
        orders["replicas"] = edited["replicas"]
        # The autoscaler follows the edited minimum, and we must not bring back the workers that it removes.
        if _is_count(least := edited.get("minReplicas", 0)):
            orders["minReplicas"] = min(least, group.get("minReplicas", 0))
    return orders


def _fields(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_INT32
