"""Whether a child works. Numaflow calls one Running, with every condition True, before any pod is ready."""

from collections.abc import Iterator

from trimtab.model.text import clean
from trimtab.numaflow.api.others import STATEFUL_SET, VERTEX, ChildStatus, Content, is_reconciled, status_of
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.shapes import ISB_SERVICE, MONO_VERTEX, PIPELINE
from trimtab.numaflow.status import Health
from trimtab.numaflow.workloads import has_rolled
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason

PROGRESSING = "Progressing"


def of(ctx: RolloutContext, child: Child, among_pods: Cause | None) -> Health:
    status, prefix = status_of(child.live), "ISBSvc" if ctx.shape is ISB_SERVICE else ctx.shape.title
    if not status.phase:
        summary = f"Numaflow has not reported on {child.title} yet."
        cause = Cause(Reason.UNREPORTED, summary, "If that lasts, check Numaflow's controller.")
        return Health(cause, None, "MonoVertexUnkown" if ctx.shape is MONO_VERTEX else f"{prefix}Unknown")
    if status.phase in ("Pausing", "Paused"):
        return Health(
            Cause(status.phase, f"{child.title} is {status.phase}.", transient=True), None, f"{prefix}Unknown"
        )
    if among_pods:
        return Health(among_pods, False, f"{prefix}Failed")
    if status.phase != "Running":
        cause = _reported(
            child.title, f"is {clean(status.phase, 30)}", status, transient=status.phase != "Failed"
        )
        return Health(
            cause, False, prefix + (status.phase if status.phase in ("Pending", "Deleting") else "Failed")
        )
    unmet = [each for each in status.conditions if each.status != "True"]
    for each in unmet:
        if each.status == "False" and each.reason != PROGRESSING:
            # These flap while pods start. What is really wrong with a pod shows in the pod.
            return Health(
                _reported(child.title, "is unhealthy", status, transient=True), False, f"{prefix}Failed"
            )
    if unmet or not is_reconciled(child.live):
        return Health(_reported(child.title, "is being updated", status, transient=True), False, PROGRESSING)
    shortfall = next(_shortfalls(ctx, child), None)
    return Health(shortfall, False, PROGRESSING) if shortfall else Health()


def is_usable(isb: Content) -> bool:
    """Whether a Pipeline can be put on this InterStepBufferService."""
    status = status_of(isb)
    return status.phase == "Running" and all(each.status == "True" for each in status.conditions)


def vertices_of(ctx: RolloutContext, child: Child) -> list[Content]:
    return [each for each in ctx.observed.related(VERTEX) if each.is_owned_by(child.live)]


def _reported(title: str, state: str, status: ChildStatus, transient: bool) -> Cause:
    unmet = (
        f"{each.type}: {each.message or each.reason}" for each in status.conditions if each.status == "False"
    )
    detail = clean(next(unmet, "") or status.message, 400).rstrip(".")
    summary = f"{title} {state}{f' ({detail})' if detail else ''}."
    if transient:
        return Cause(PROGRESSING, summary, transient=True)
    return Cause(Reason.CHILD_FAILED, summary, "Correct what Numaflow objects to.")


def _shortfalls(ctx: RolloutContext, child: Child) -> Iterator[Cause]:
    if ctx.shape is ISB_SERVICE:
        sets = [each for each in ctx.observed.related(STATEFUL_SET) if each.is_owned_by(child.live)]
        external = "external" in child.definition.spec.get("redis", {})
        if not external and not (sets and all(map(has_rolled, sets))):
            yield Cause(PROGRESSING, f"The StatefulSet of {child.title} has not rolled out.", transient=True)
        return
    parts = {child.name: child.live}
    if ctx.shape is PIPELINE:
        parts = {each.name.removeprefix(f"{child.name}-"): each for each in vertices_of(ctx, child)}
    for name in ctx.shape.vertices(child.definition.spec, child.name):
        title = f"Vertex {name} of {child.title}" if ctx.shape is PIPELINE else child.title
        status = status_of(parts[name]) if name in parts else ChildStatus(desired_replicas=1)
        needed = max(status.desired_replicas, min(child.pods.get(name, 0), 1))
        if status.phase == "Failed":
            yield _reported(title, "is Failed", status, transient=False)
        elif status.ready_replicas < needed:
            yield Cause(
                PROGRESSING, f"{title} has {status.ready_replicas} of {needed} pods ready.", transient=True
            )
