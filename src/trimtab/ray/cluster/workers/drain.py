"""Lets workers finish their work before they go.

An order is first recorded on the pod, and then passed to Ray, which sends the worker nothing new and
stops it when it is idle. Ray cannot take a drain back, so a pod that it has drained ends up replaced.
"""

from collections.abc import Sequence

import msgspec

from trimtab.model.digest import fingerprint
from trimtab.model.meta import timestamp
from trimtab.model.pod import POD, Pod
from trimtab.model.text import clean, some
from trimtab.planning.cause import Cause
from trimtab.planning.plan import Patch
from trimtab.planning.reasons import Reason
from trimtab.planning.status import Condition
from trimtab.ray.cluster.annotations import DRAIN_TIMEOUT
from trimtab.ray.cluster.context import ClusterContext, Replica
from trimtab.ray.cluster.workers.drain_record import DRAIN, DrainRecord, restarts
from trimtab.ray.cluster.workers.drain_requests import Liaison

DRAINING = "WorkersDraining"
TOPIC = "drain"


def is_draining(replica: Replica) -> bool:
    return any(map(DRAIN.read, replica))


def runs_ray(pod: Pod) -> bool:
    main = pod.main_container
    return bool(main and main.state.running and pod.status.pod_ip and not pod.ended)


class Drains:
    """One pass's drains. Each method takes a whole replica, whose hosts go together when all are done."""

    def __init__(self, ctx: ClusterContext) -> None:
        self._work, self._now = ctx, ctx.observed.now
        self._timeout = DRAIN_TIMEOUT.read(ctx.cluster.subject)
        head = ctx.head
        reachable = head is not None and runs_ray(head) and not ctx.inventory.is_lost(head)
        self._ray = Liaison(ctx, head) if head and reachable else None
        self._waiting: list[tuple[Pod, DrainRecord]] = []
        self._untold: list[tuple[Pod, str]] = []

    def retire(self, replica: Replica, why: str) -> None:
        """We want it gone: as soon as it is idle, and at the deadline if it is not."""
        self._drain(replica, why, firm=True)

    def evacuate(self, replica: Replica, why: str) -> None:
        """Its node is going. We never cut its work short: that is for an eviction, which budgets govern."""
        if self._timeout:
            self._drain(replica, why, firm=False)

    def carry_on(self, replica: Replica) -> None:
        """For one that has an order already, whether or not the reason for it still holds."""
        order = next(filter(None, map(DRAIN.read, replica)))
        self._drain(replica, order.why, order.firm)

    def report(self) -> None:
        if self._untold:
            names, error = some([pod.name for pod, _ in self._untold]), self._untold[0][1]
            summary = f"Pod {names} should be drained, but {error}, so new work may still land there."
            cause = Cause(Reason.DRAIN_FAILED, summary, "Let the operator reach the head's dashboard.")
            self._work.conditions.append(Condition.because(DRAINING, False, cause))
        elif self._waiting:
            names, (_, order) = some([pod.name for pod, _ in self._waiting]), self._waiting[0]
            limit = f", or at {timestamp(order.deadline)}" if order.firm else ""
            summary = f"Ray is draining pod {names}: {clean(order.why)}. It goes when it is idle{limit}."
            cause = Cause(Reason.DRAINING, summary, "Wait, or delete the pod to end its work now.")
            self._work.conditions.append(Condition.because(DRAINING, True, cause))

    def _drain(self, replica: Replica, why: str, firm: bool) -> None:
        live = [pod for pod in replica if self._may_be_working(pod)]
        lost = [pod for pod in replica if self._work.inventory.is_lost(pod)]
        if lost or not live:
            for pod in lost:
                self._work.recheck(self._work.inventory.verdicts[pod.uid].recheck)
            self._remove(replica, why)
        elif self._ray is None or not self._timeout:
            if firm:
                self._remove(replica, why)
        elif is_draining(replica):
            self._follow(self._ray, replica, live, why, firm)
        elif (survey := self._ray.survey) is None:
            return
        elif survey.error:
            self._go_without(replica, why, firm, survey.error)
        elif survey.busy:
            self._record(replica, live, why, firm)
        else:
            self._remove(replica, why)

    def _may_be_working(self, pod: Pod) -> bool:
        order = DRAIN.read(pod)
        if not runs_ray(pod) or order is None:
            return runs_ray(pod)
        return restarts(pod) == order.restarts and not (self._ray and self._ray.has_left(pod, order))

    def _follow(self, ray: Liaison, replica: Replica, live: Sequence[Pod], why: str, firm: bool) -> None:
        orders = [(pod, order) for pod in live if (order := DRAIN.read(pod)) and (order.firm or not firm)]
        if len(orders) < len(live):
            self._record(replica, live, why, firm)
            return
        deadline = max(order.deadline for _, order in orders)
        if firm and self._now >= deadline:
            self._remove(replica, f"{why}, and its time to drain is up")
        elif errors := [error for _, order in orders if (error := ray.deliver(order))]:
            self._go_without(replica, why, firm, errors[0])
            if not firm and any(ray.job_has_failed(order) for _, order in orders):
                self._withdraw(replica, deadline)
        else:
            self._waiting += orders
            self._work.wake(deadline if firm else None)

    def _record(self, replica: Replica, live: Sequence[Pod], why: str, firm: bool) -> None:
        observed = self._work.observed
        if refusal := observed.backoffs.get(TOPIC):
            self._go_without(replica, why, firm, f"the drain cannot be recorded ({refusal.cause.reason})")
            if firm:
                return
        job = f"trimtab-drain-{fingerprint(f'{observed.seed:x}', self._now)}"
        for pod in live:
            earlier = DRAIN.read(pod)
            order = earlier or DrainRecord(
                job, self._now, self._now + self._timeout, restarts(pod), firm, why
            )
            if firm and not order.firm:
                order = msgspec.structs.replace(order, firm=True, why=why)
            if order != earlier:
                self._work.removals.append(_mark(pod, order))

    def _withdraw(self, replica: Replica, deadline: float) -> None:
        """Ray never got the order. Once it has lapsed, a new one is given if the node is still going."""
        if self._now < deadline:
            self._work.wake(deadline)
        else:
            self._work.removals += (_mark(pod, None) for pod in replica if DRAIN.read(pod))

    def _go_without(self, replica: Replica, why: str, firm: bool, error: str) -> None:
        if firm:
            self._remove(replica, f"{why}; it was not drained, because {error}")
        else:
            self._untold += ((pod, error) for pod in replica)

    def _remove(self, replica: Replica, why: str) -> None:
        for pod in replica:
            self._work.remove(pod, why)


def _mark(pod: Pod, order: DrainRecord | None) -> Patch:
    why = "its order to drain lapsed"
    if order is not None:
        why = f"Ray is to drain it by {timestamp(order.deadline)}, as {order.why}"
    return Patch(
        resource=POD,
        target=pod,
        changes={"metadata": {"annotations": DRAIN.encode(pod, order)}},
        if_unchanged=True,
        noun="WorkerPod",
        retry_key=TOPIC,
        why=why,
        blocking=False,
    )
