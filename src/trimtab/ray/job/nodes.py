"""Names the node that ended an attempt, and has the next attempts avoid it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from trimtab.health import gpu
from trimtab.model import some
from trimtab.planning import Cause, Condition, Reason
from trimtab.planning.plan import Patch, annotate
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.cluster.pods import node_faults
from trimtab.ray.cluster.pods.node_faults import NodeFault
from trimtab.ray.cluster.pods.placement import AVOIDED_NODES, MOST_NODES, AvoidedNode, can_keep_off
from trimtab.ray.job.context import JobContext
from trimtab.ray.job.spec import Phase


class Blame(NamedTuple):
    cause: Cause
    """The attempt's failure, with what a node had to do with it."""
    record: Patch | None = None
    """To store before the failure is, since the cluster goes next and takes the evidence with it."""


def blame(ctx: JobContext, failure: Cause, *, retries: bool) -> Blame:
    if ctx.job.selected_cluster:  # It keeps no record, and the job has no next attempt.
        warning = gpu_warning(ctx)
        if warning and warning.cause and failure.reason is Reason.APP_FAILED:
            return Blame(replace(warning.cause, summary=f"{warning.cause.summary} {failure.summary}"))
        return Blame(failure)
    if not (faults := _behind(ctx, failure)):
        return Blame(failure)
    if not (retries and can_keep_off(ctx.observed.nodes)):
        return Blame(_named(failure, faults[0], ""))
    names = list(dict.fromkeys(each.node for each in faults))
    outlook = f"The next attempt avoids node {some(names)} where it can."
    return Blame(_named(failure, faults[0], outlook), _record(ctx, faults))


def to_avoid(ctx: JobContext) -> tuple[AvoidedNode, ...]:
    """A first attempt avoids nothing, even if the job is a copy of one that did."""
    applies = ctx.job.status.failed > 0 and can_keep_off(ctx.observed.nodes)
    return AVOIDED_NODES.read(ctx.subject) if applies else ()


def gpu_warning(ctx: JobContext) -> Condition | None:
    """The cluster's warning of a bad GPU, for the job's own status."""
    return ctx.cluster.warning(gpu.GPU_UNHEALTHY, holds=True) if ctx.cluster else None


def _behind(ctx: JobContext, failure: Cause) -> list[NodeFault]:
    """The faults of nodes that may have caused this failure."""
    faults = node_faults.recent(ctx.cluster.view, ctx.now) if ctx.cluster else []
    match failure.reason:
        case Reason.APP_FAILED:
            return faults
        case Reason.HEAD_LOST:
            return [each for each in faults if each.pod == failure.pod]
        case Reason.DEADLINE_EXCEEDED:
            # A bad GPU can hang a job. Before the job runs, the cluster says what holds it up.
            obstacle = ctx.cluster_fault.reason if ctx.cluster_fault else None
            if ctx.job.phase is Phase.RUNNING or obstacle == Reason.GPU_UNHEALTHY:
                return [each for each in faults if each.bad_gpu and each.until is None]
    return []


def _named(failure: Cause, fault: NodeFault, outlook: str) -> Cause:
    # The failure may name the node already, as that of a lost head does.
    why = "" if f"node {fault.node}," in failure.summary else fault.why
    if not fault.bad_gpu:
        return replace(failure, summary=_joined(failure.summary, why, outlook), node=fault.node)
    summary = _joined(why, outlook, failure.summary) if why else _joined(failure.summary, outlook)
    return Cause(Reason.GPU_UNHEALTHY, summary, gpu.advice(fault.node), pod=fault.pod, node=fault.node)


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _record(ctx: JobContext, faults: Sequence[NodeFault]) -> Patch | None:
    """Earlier nodes stay on the list, or two bad nodes could take turns."""
    stored = AVOIDED_NODES.read(ctx.subject) if ctx.job.status.failed else ()
    latest = {each.node: AvoidedNode(each.node, each.why) for each in faults}
    wanted = (*latest.values(), *(each for each in stored if each.node not in latest))[:MOST_NODES]
    if wanted == AVOIDED_NODES.read(ctx.subject):
        return None
    why = f"the next attempt avoids node {some(list(latest))}"
    return annotate(RAY_JOB, ctx.subject, AVOIDED_NODES.encode(ctx.subject, wanted), why)
