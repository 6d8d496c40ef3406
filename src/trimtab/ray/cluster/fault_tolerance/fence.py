"""A fault-tolerant head shares its state with its successor, so the two must never write at once.

A head that may still be running is on record (`tenures`). If it has a guard, its successor is made at
once, and shuts it out of Redis before starting Ray (`programs/fence.py`). Otherwise no successor is made.
Either kind of wait ends when the head is known to have stopped, and so leaves the record.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from trimtab.model.core import NODE, OUT_OF_SERVICE
from trimtab.model.meta import Json, Key
from trimtab.model.pod import POD, Pod
from trimtab.planning.cause import Cause
from trimtab.planning.plan import Patch, Recheck, Stage, annotate
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import Outcome, PodId, ReadLog
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.fault_tolerance import head_records, redis_store
from trimtab.ray.cluster.fault_tolerance.head_records import HeadRecord
from trimtab.ray.cluster.fault_tolerance.redis_store import PREDECESSORS

SETTLE_SECONDS = 90
"""By then a healthy node has stopped a deleted pod (30 s), and a dead one has been noticed (55 s)."""
LOG_POLL_SECONDS = 3

_WAITING = re.compile(r"trimtab-fence: waiting for (\S+) \((refused|hidden)\)")
_OBSTACLES = {
    "refused": "Redis refuses CLIENT LIST or CLIENT KILL",
    "hidden": "Redis did not report that pod's own address, as happens behind a proxy or NAT",
}


def keep_record(ctx: ClusterContext) -> None:
    subject = ctx.cluster.subject
    stored = {each.uid: each for each in head_records.read(subject)}
    present = {pod.uid: pod for pod in ctx.inventory.heads}
    gone = (each for uid, each in stored.items() if uid not in present)
    running = [
        *(replace(each, vanished_at=each.vanished_at or int(ctx.observed.now)) for each in gone),
        *(HeadRecord.of(pod) for pod in present.values() if head_records.may_write(pod)),
    ]
    proofs = {each.uid: proof for each in running if (proof := _proof_of_stop(ctx, each))}
    wanted = {each.uid: each for each in running if each.uid not in proofs and ctx.cluster.fault_tolerant}
    if wanted == stored:
        return
    # Adding is intent, and comes before all else. Forgetting waits until its proof has been checked.
    forgotten = {uid: stored[uid] for uid in proofs if uid in stored}
    adds = not wanted.keys() <= stored.keys()
    text = head_records.render(subject, (forgotten | wanted if adds else wanted).values())
    write = annotate(RAY_CLUSTER, subject, {head_records.ANNOTATION: text}, why="")
    if adds or not forgotten:
        ctx.intent.append(write)
    else:
        ctx.succession += [[proofs[uid] for uid in forgotten], [write]]


def holds_back(ctx: ClusterContext, head: Pod) -> bool:
    """Whether this lost or departing head rules out a successor for now. If so, status says why."""
    if not ctx.cluster.fault_tolerant or not head_records.may_write(head):
        return False
    verdict = ctx.inventory.verdicts.get(head.uid)
    if verdict is None:
        summary = f"The fault-tolerant head {head.name} must stop before its successor starts."
        ctx.causes.append(Cause(Reason.HEAD_STOPPING, summary))
        return True
    obstacle = "" if verdict.proven else _obstacle(ctx, HeadRecord.of(head))
    if obstacle or not verdict.lost:
        ctx.causes.append(_not_fenced(ctx, HeadRecord.of(head), obstacle) if obstacle else verdict.cause)
        return True
    ctx.recheck(verdict.recheck)
    return False


def allows_successor(ctx: ClusterContext) -> bool:
    if not ctx.cluster.fault_tolerant:
        return True
    if any(holds_back(ctx, pod) for pod in ctx.inventory.heads):
        return False
    present = {pod.uid for pod in ctx.inventory.heads}
    for tenure in head_records.read(ctx.cluster.subject):
        # On a healthy node, the volume's attachment and the store's own lock keep two heads apart.
        harmless = not redis_store.in_use(ctx.cluster) and not _is_silent(ctx, tenure)
        if tenure.uid not in present and not harmless and (obstacle := _obstacle(ctx, tenure)):
            ctx.causes.append(_not_fenced(ctx, tenure, obstacle))
            return False
    # The successor learns of its predecessors from the stored record, so that must be up to date.
    return not any(map(_writes_record, (ctx.intent, *ctx.succession)))


def introduce(ctx: ClusterContext, successor: Json) -> Json:
    """Tells a new head whom to shut out."""
    annotations = successor["metadata"]["annotations"]
    if PREDECESSORS in annotations:
        annotations[PREDECESSORS] = " ".join(map(_entry, head_records.read(ctx.cluster.subject)))
    return successor


def follow_up(ctx: ClusterContext, head: Pod) -> None:
    """Releases the head in use from predecessors that have stopped, and says why if it waits for one."""
    listed = head.metadata.annotations.get(PREDECESSORS, "").split()
    running = [each for each in head_records.read(ctx.cluster.subject) if _entry(each) in listed]
    if len(running) < len(listed):
        # From a stale cluster we might miss a predecessor that a newer record has.
        check = Recheck(RAY_CLUSTER, ctx.cluster.subject.key, ctx.cluster.subject)
        changes = {"metadata": {"annotations": {PREDECESSORS: " ".join(map(_entry, running))}}}
        why = "an earlier head is known to have stopped"
        release = Patch(
            resource=POD, target=head, changes=changes, if_unchanged=True, why=why, blocking=False
        )
        ctx.succession += [[check], [release]]
    if running and not head.ready:
        ctx.causes += _reasons_to_wait(ctx, head, running)


def last_wait(log: str) -> tuple[str, str] | None:
    """The name of the head that a guard waits for, and the obstacle."""
    match = _WAITING.fullmatch(log.rstrip().rpartition("\n")[2])
    return (match[1], match[2]) if match else None


def _reasons_to_wait(ctx: ClusterContext, head: Pod, predecessors: list[HeadRecord]) -> Iterator[Cause]:
    main = head.main_container
    if main is None or main.state.running is None:
        return
    ask = ReadLog(PodId.of(head), main.name, False, main.restart_count, last_wait, every=LOG_POLL_SECONDS)
    ctx.requests.append(ask)
    answer = ctx.observed.results.get(ask)
    if answer and answer.outcome is Outcome.ANSWERED and answer.value:
        name, obstacle = answer.value
        yield from (
            _not_fenced(ctx, each, _OBSTACLES[obstacle]) for each in predecessors if each.name == name
        )


def _proof_of_stop(ctx: ClusterContext, tenure: HeadRecord) -> Recheck | None:
    """What must still be so at the API server, if the head has stopped although its pod never said so."""
    nodes = ctx.observed.nodes
    node = (nodes or {}).get(tenure.node)
    check = Recheck(NODE, Key("", tenure.node), node)
    if nodes is not None and (node is None or node.out_of_service):
        return check
    if tenure.vanished_at is None or (node and node.silent):
        return None
    settled_at = max(tenure.vanished_at, node.since if node else 0) + SETTLE_SECONDS
    if ctx.observed.now < settled_at:
        ctx.wake(settled_at)
        return None
    return check if node else Recheck(RAY_CLUSTER, ctx.cluster.subject.key, ctx.cluster.subject)


def _obstacle(ctx: ClusterContext, tenure: HeadRecord) -> str:
    """What we know, before trying, to keep a successor from shutting this head out."""
    if not redis_store.in_use(ctx.cluster):
        return "the embedded store's volume may still be attached there"
    return redis_store.why_unguarded(ctx.cluster) or ("" if tenure.guarded else "it was made without a guard")


def _is_silent(ctx: ClusterContext, tenure: HeadRecord) -> bool:
    node = (ctx.observed.nodes or {}).get(tenure.node)
    return node is not None and node.silent


def _not_fenced(ctx: ClusterContext, tenure: HeadRecord, obstacle: str) -> Cause:
    silent = _is_silent(ctx, tenure)
    summary = (
        f"The fault-tolerant head {tenure.name} may still be running on {'unreachable ' * silent}node "
        f"{tenure.node}, and cannot be fenced: {obstacle}. A second head could corrupt the cluster's state."
    )
    if not silent:
        advice = f"None: it counts as stopped once that node has stayed healthy for {SETTLE_SECONDS} s."
        return Cause(Reason.HEAD_NOT_FENCED, summary, advice)
    advice = f"Once the machine is off, taint the Node {OUT_OF_SERVICE}=nodeshutdown:NoExecute, or delete it."
    return Cause(Reason.HEAD_NOT_FENCED, summary, advice)


def _entry(tenure: HeadRecord) -> str:
    return f"{tenure.name}/{tenure.uid}"


def _writes_record(stage: Stage) -> bool:
    patches = (action for action in stage if isinstance(action, Patch))
    return any(
        head_records.ANNOTATION in each.changes.get("metadata", {}).get("annotations", ()) for each in patches
    )
