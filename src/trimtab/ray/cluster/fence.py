"""A fault-tolerant head shares its state with its successor, so the two must never run at once."""

from trimtab.model.conditions import Cause
from trimtab.model.core import OUT_OF_SERVICE
from trimtab.model.pod import Pod
from trimtab.ray.cluster.work import Work


def holds_back(work: Work, head: Pod) -> bool:
    """Whether this lost or departing head may still write to that state. If so, status says why."""
    if not work.cluster.fault_tolerant or head.ended or not head.spec.node_name:
        return False
    verdict = work.census.verdicts.get(head.uid)
    if verdict is None:
        summary = f"The fault-tolerant head {head.name} must stop before its successor starts."
        work.causes.append(Cause("HeadStopping", summary, transient=True))
        return True
    if verdict.proven:
        work.recheck(verdict.recheck)
        return False
    node = head.spec.node_name
    summary = (
        f"The fault-tolerant head {head.name} is on unreachable node {node} and may still be running. "
        "A second head could corrupt the cluster's state."
    )
    advice = f"Once the machine is off, taint the Node {OUT_OF_SERVICE}=nodeshutdown:NoExecute, or delete it."
    work.causes.append(Cause("HeadNotFenced", summary, advice))
    return True
