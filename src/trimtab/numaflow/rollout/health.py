"""Whether a child works. Numaflow calls one Running, with every condition True, before any pod is ready."""

from collections.abc import Iterator

from trimtab.model.text import clean
from trimtab.numaflow.api.others import ChildStatus, Content, is_reconciled, status_of
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.status import Health
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason


def of(ctx: RolloutContext, child: Child, pod_fault: Cause | None) -> Health:
    """The child's health, from Numaflow's status and from the fault that its pods show, if any."""
    status, reasons = status_of(child.live), ctx.workload.health_reasons
    if not status.phase:
        summary = f"Numaflow has not reported on {child.title} yet."
        cause = Cause(Reason.UNREPORTED, summary, "If that lasts, check Numaflow's controller.")
        return Health(cause, None, reasons.unreported or reasons.unknown)
    if status.phase in ("Pausing", "Paused"):
        cause = Cause(Reason(status.phase), f"{child.title} is {status.phase}.", transient=True)
        return Health(cause, None, reasons.unknown)
    if pod_fault:
        return Health(pod_fault, False, reasons.failed)
    if status.phase != "Running":
        reason = {"Pending": reasons.pending, "Deleting": reasons.deleting}.get(status.phase, reasons.failed)
        return Health(_reported(child.title, f"is {clean(status.phase, 30)}", status), False, reason)
    unmet = [each for each in status.conditions if each.status != "True"]
    if any(each.status == "False" and each.reason != Reason.PROGRESSING for each in unmet):
        # This counts as a wait, since these flap while pods start. A real fault shows in the pod.
        return Health(_reported(child.title, "is unhealthy", status), False, reasons.failed)
    if unmet or not is_reconciled(child.live):
        return Health(_reported(child.title, "is being updated", status), False, Reason.PROGRESSING)
    unready = next(iter(ctx.workload.unready_parts(ctx, child)), None)
    return Health(unready, False, Reason.PROGRESSING) if unready else Health()


def of_vertex(title: str, vertex: Content | None, pinned: int) -> Iterator[Cause]:
    """Why a Vertex or a MonoVertex has too few pods. If its scale is pinned above zero, it needs one."""
    status = status_of(vertex) if vertex else ChildStatus(desired_replicas=1)
    needed = max(status.desired_replicas, min(pinned, 1))
    if status.phase == "Failed":
        yield _reported(title, "is Failed", status)
    elif status.ready_replicas < needed:
        yield Cause(Reason.PROGRESSING, f"{title} has {status.ready_replicas} of {needed} pods ready.")


def _reported(title: str, state: str, status: ChildStatus) -> Cause:
    unmet = (each for each in status.conditions if each.status == "False")
    said = next((f"{each.type}: {each.message or each.reason}" for each in unmet), status.message)
    detail = clean(said, 400).rstrip(".")
    summary = f"{title} {state}{f' ({detail})' if detail else ''}."
    if status.phase == "Failed":
        return Cause(Reason.CHILD_FAILED, summary, "Correct what Numaflow objects to.")
    return Cause(Reason.PROGRESSING, summary)
