"""Fences a lost head. A fault-tolerant head shares its state with its successor, so they must not overlap.

A head's guard is `programs/fence.py`, which runs in its pod before `ray start`. If a head that may still be
running has a guard, its successor is made at once, and the successor's guard shuts it out of Redis.
Otherwise no successor is made until the head is known to have stopped, and its `HeadRecord` is removed.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from msgspec import structs

from trimtab.model import NODE, OUT_OF_SERVICE, POD, Json, Key, Part, Pod
from trimtab.planning import Annotation, Cause, Reason, json_state
from trimtab.planning.annotations import CHECKSUM_IN_FRONT
from trimtab.planning.plan import Patch, Recheck, Stage, annotate
from trimtab.planning.requests import PodId, ReadLog
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.annotations import FT_ENABLED
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.fault_tolerance import redis_store
from trimtab.ray.cluster.fault_tolerance.redis_store import GUARDED, PREDECESSORS

SETTLE_SECONDS = 90
"""By then a healthy node has stopped a deleted pod (30 s), and a dead one has been noticed (55 s)."""
LOG_POLL_SECONDS = 3

_WAITING = re.compile(r"trimtab-fence: waiting for (\S+) \((refused|hidden)\)")
_OBSTACLES = {
    "refused": "Redis refuses CLIENT LIST or CLIENT KILL",
    "hidden": "Redis did not report that pod's own address, as happens behind a proxy or NAT",
}


class HeadRecord(Part, frozen=True, omit_defaults=True):
    """A head that may still be running. It is noted on the cluster from when it has a node until it stops.

    A pod that is deleted by force, or while we are not looking, leaves no trace of where it ran or whether
    it stopped.
    """

    name: str
    uid: str
    node: str
    guarded: bool = False
    vanished_at: int | None = None
    """When its pod was first found missing."""

    @classmethod
    def of(cls, head: Pod) -> Self:
        return cls(head.name, head.uid, head.spec.node_name, head.metadata.annotations.get(GUARDED) == "true")


RUNNING_HEADS: Annotation[Sequence[HeadRecord]] = json_state(
    "trimtab/running-heads",
    list[HeadRecord],
    (),
    "RayCluster",
    "The fault-tolerant heads that may still be running, and their nodes.",
    CHECKSUM_IN_FRONT,
)


def may_write(head: Pod) -> bool:
    """Whether, going by the pod alone, the head can be using the store."""
    has_store = head.metadata.annotations.get(FT_ENABLED.key) != "false"
    return has_store and bool(head.spec.node_name) and not head.ended


def update_records(ctx: ClusterContext) -> None:
    """Records each head that may be running, and forgets each that is known to have stopped."""
    stored = {each.uid: each for each in RUNNING_HEADS.read(ctx.subject)}
    present = {pod.uid: pod for pod in ctx.inventory.heads}
    gone = (each for uid, each in stored.items() if uid not in present)
    running = [
        *(structs.replace(each, vanished_at=each.vanished_at or int(ctx.now)) for each in gone),
        *(HeadRecord.of(pod) for pod in present.values() if may_write(pod)),
    ]
    proofs = {each.uid: proof for each in running if (proof := _recheck_if_stopped(ctx, each))}
    wanted = {each.uid: each for each in running if each.uid not in proofs and ctx.cluster.fault_tolerant}
    if wanted == stored:
        return
    # A new head is recorded before any other write. One is forgotten only after a recheck shows it stopped.
    forgotten = {uid: stored[uid] for uid in proofs if uid in stored}
    adds = not wanted.keys() <= stored.keys()
    records = list((forgotten | wanted if adds else wanted).values())
    write = annotate(RAY_CLUSTER, ctx.subject, RUNNING_HEADS.encode(ctx.subject, records or None), why="")
    if adds or not forgotten:
        ctx.intent.append(write)
    else:
        ctx.succession += [[proofs[uid] for uid in forgotten], [write]]


def blocks_successor(ctx: ClusterContext, head: Pod) -> bool:
    """Whether this lost or departing head rules out a successor for now. If so, status says why."""
    if not ctx.cluster.fault_tolerant or not may_write(head):
        return False
    verdict = ctx.inventory.verdicts.get(head.uid)
    if verdict is None:
        summary = f"The fault-tolerant head {head.name} must stop before its successor starts."
        ctx.causes.append(Cause(Reason.HEAD_STOPPING, summary, pod=head.name))
        return True
    obstacle = "" if verdict.proven else _obstacle(ctx, HeadRecord.of(head))
    if obstacle or not verdict.lost:
        ctx.causes.append(_not_fenced(ctx, HeadRecord.of(head), obstacle) if obstacle else verdict.cause)
        return True
    ctx.recheck(verdict.recheck)
    return False


def allows_successor(ctx: ClusterContext) -> bool:
    """Whether every earlier head has stopped or can be fenced. If not, status says why."""
    if not ctx.cluster.fault_tolerant:
        return True
    if any(blocks_successor(ctx, pod) for pod in ctx.inventory.heads):
        return False
    present = {pod.uid for pod in ctx.inventory.heads}
    for record in RUNNING_HEADS.read(ctx.subject):
        # On a healthy node, the volume's attachment and the store's own lock keep two heads apart.
        harmless = not redis_store.in_use(ctx.cluster) and not _is_silent(ctx, record)
        if record.uid not in present and not harmless and (obstacle := _obstacle(ctx, record)):
            ctx.causes.append(_not_fenced(ctx, record, obstacle))
            return False
    # The successor learns of its predecessors from the stored record, so that must be up to date.
    return not any(map(_writes_record, (ctx.intent, *ctx.succession)))


def name_predecessors(ctx: ClusterContext, successor: Json) -> Json:
    """Lists in a new head's manifest the heads that it must shut out."""
    annotations = successor["metadata"]["annotations"]
    if PREDECESSORS in annotations:
        annotations[PREDECESSORS] = " ".join(map(_entry, RUNNING_HEADS.read(ctx.subject)))
    return successor


def track_predecessors(ctx: ClusterContext, head: Pod) -> None:
    """Takes stopped heads off the list that the head in use waits for, and says why it waits."""
    listed = head.metadata.annotations.get(PREDECESSORS, "").split()
    running = [each for each in RUNNING_HEADS.read(ctx.subject) if _entry(each) in listed]
    if len(running) < len(listed):
        remaining = {PREDECESSORS: " ".join(map(_entry, running))}
        release = annotate(POD, head, remaining, "an earlier head is known to have stopped")
        # A stale view of the cluster might miss a predecessor that a newer record has.
        ctx.succession += [[ctx.cluster_recheck], [replace(release, blocking=False)]]
    if running and not head.ready:
        _report_guard(ctx, head, running)


def last_wait(log: str) -> tuple[str, str] | None:
    """Parses a guard's log for the name of the head that it waits for, and the obstacle."""
    match = _WAITING.fullmatch(log.rstrip().rpartition("\n")[2])
    return (match[1], match[2]) if match else None


def _report_guard(ctx: ClusterContext, head: Pod, predecessors: list[HeadRecord]) -> None:
    """Reads in a new head's log why its guard does not let Ray start."""
    main = head.main_container
    if main is None or main.state.running is None:
        return
    log = ctx.poll(ReadLog(PodId.of(head), main.name, False, main.restart_count, last_wait, LOG_POLL_SECONDS))
    if log and log.ok and log.value:
        name, obstacle = log.value
        awaited = (each for each in predecessors if each.name == name)
        ctx.causes += (_not_fenced(ctx, each, _OBSTACLES[obstacle]) for each in awaited)


def _recheck_if_stopped(ctx: ClusterContext, record: HeadRecord) -> Recheck | None:
    """If the head has stopped although its pod never said so, returns the recheck that confirms it."""
    nodes = ctx.observed.nodes
    node = (nodes or {}).get(record.node)
    check = Recheck(NODE, Key("", record.node), node)
    if nodes is not None and (node is None or node.out_of_service):
        return check
    if record.vanished_at is None or (node and node.silent):
        return None
    settled_at = max(record.vanished_at, node.since if node else 0) + SETTLE_SECONDS
    if not ctx.due_or_wake(settled_at):
        return None
    return check if node else ctx.cluster_recheck


def _obstacle(ctx: ClusterContext, record: HeadRecord) -> str:
    """Why a successor could not shut this head out, as far as we know before it tries."""
    if not redis_store.in_use(ctx.cluster):
        return "the embedded store's volume may still be attached there"
    return redis_store.why_unguarded(ctx.cluster) or ("" if record.guarded else "it was made without a guard")


def _is_silent(ctx: ClusterContext, record: HeadRecord) -> bool:
    node = (ctx.observed.nodes or {}).get(record.node)
    return node is not None and node.silent


def _not_fenced(ctx: ClusterContext, record: HeadRecord, obstacle: str) -> Cause:
    silent = _is_silent(ctx, record)
    summary = (
        f"The fault-tolerant head {record.name} may still be running on {'unreachable ' * silent}node "
        f"{record.node}, and cannot be fenced: {obstacle}. A second head could corrupt the cluster's state."
    )
    advice = f"Once the machine is off, taint the Node {OUT_OF_SERVICE}=nodeshutdown:NoExecute, or delete it."
    if not silent:
        advice = f"None: it counts as stopped once that node has stayed healthy for {SETTLE_SECONDS} s."
    return Cause(Reason.HEAD_NOT_FENCED, summary, advice, pod=record.name, node=record.node)


def _entry(record: HeadRecord) -> str:
    return f"{record.name}/{record.uid}"


def _writes_record(stage: Stage) -> bool:
    patches = (action for action in stage if isinstance(action, Patch))
    annotations = (each.changes.get("metadata", {}).get("annotations", ()) for each in patches)
    return any(RUNNING_HEADS.key in each for each in annotations)
